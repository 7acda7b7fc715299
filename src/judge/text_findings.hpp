#pragma once

#include <vector>

#include "judge/finding_book.hpp"
#include "model/signature.hpp"

namespace trainsitter {

// Raises the findings that a job's own words show, and clears them when its progress says otherwise.
class TextFindings {
 public:
  explicit TextFindings(FindingBook& book) : book_{book} {}

  void take_line(const Signature& signature, std::string_view line);
  // All that the job's output has shown so far.
  void set_contexts(Contexts contexts);
  void note_reading(std::optional<std::int64_t> step) {
    if (!suspicions_.empty()) judge_reading(step);
    step_ = step;
    note_step();
  }
  // The job has moved on, with or without a reading.
  void note_step() {
    has_stepped_ = true;
    if (!suspicions_.empty()) judge_step();
  }
  void note_finish() { clear_all("the job has finished"); }
  void begin_attempt();

 private:
  // The lines of one signature, since they last stopped.
  struct Suspicion {
    Incident incident;
    const Signature* signature = nullptr;
    std::string line;
    std::optional<std::int64_t> step;
    std::int64_t times = 0;
    std::int64_t times_since_reading = 0;
    std::int64_t quiet_readings = 0;
    std::int64_t quiet_steps = 0;
    bool is_over = false;
  };

  void judge_reading(std::optional<std::int64_t> step);
  void judge_step();
  bool holds(const Signature& signature) const;
  void raise_if_due(Suspicion& suspicion);
  void clear_all(const std::string& note);

  FindingBook& book_;
  std::vector<Suspicion> suspicions_;
  Contexts contexts_;
  std::optional<std::int64_t> step_;
  bool has_stepped_ = false;
};

}  // namespace trainsitter

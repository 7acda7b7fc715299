#pragma once

#include <map>

#include "judge/finding_book.hpp"
#include "model/signature.hpp"

namespace trainsitter {

// Raises the findings that a job's own words show, and clears them when its progress says otherwise.
class TextFindings {
 public:
  explicit TextFindings(FindingBook& book) : book_{book} {}

  void take_line(const Signature& signature, std::string_view line, std::optional<std::int64_t> step);
  // All that the job's output has shown so far.
  void set_contexts(Contexts contexts);
  // `is_reading` is false for a bar that has only moved.
  void note_step(bool is_reading) {
    if (!has_stepped_ || !suspicions_.empty()) judge_step(is_reading);
  }
  void note_finish() { clear_all("the job finished all the same"); }
  void begin_attempt();

 private:
  struct Suspicion {
    Incident incident;
    const Signature* signature = nullptr;
    std::string line;
    std::optional<std::int64_t> step;
    std::int64_t times = 0;
    std::int64_t readings_since = 0;
    std::int64_t steps_since = 0;
  };

  void judge_step(bool is_reading);
  bool holds(const Suspicion& suspicion) const;
  void raise_if_due(Suspicion& suspicion) const;
  void clear_all(const std::string& note);

  FindingBook& book_;
  std::map<FindingKind, Suspicion> suspicions_;
  Contexts contexts_;
  bool has_stepped_ = false;
};

}  // namespace trainsitter

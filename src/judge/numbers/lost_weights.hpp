#pragma once

#include "base/window.hpp"
#include "judge/finding_book.hpp"
#include "model/reading.hpp"

namespace trainsitter {

// Whether a line says that a checkpoint is loaded to go on from.
bool tells_of_resume(std::string_view line);

// A loss that is back where an untrained model's is, just after a resume.
class LostWeightsDetector {
 public:
  explicit LostWeightsDetector(FindingBook& book) : incident_{book} {}

  // The job says that it has loaded a checkpoint, or is started again.
  void note_resume() { since_resume_ = 0; }
  void judge(double loss, const Reading& reading);

 private:
  void raise(const Position& position);

  Incident incident_;
  std::optional<double> first_;
  std::int64_t first_index_ = 0;
  std::int64_t last_index_ = 0;
  Window<double, 4> before_;
  std::optional<std::int64_t> since_resume_;
  std::vector<double> high_;  // The readings since the jump.
  Position jumped_at_;
};

}  // namespace trainsitter

#pragma once

#include <cmath>

#include "judge/finding_book.hpp"
#include "model/reading.hpp"

namespace trainsitter {

// Hugging Face's Trainer hides a NaN loss as 0, and leaves only the gradient norm to show it.
inline bool hides_nan(const Reading& reading) {
  return reading.loss == 0.0 && reading.grad_norm && !std::isfinite(*reading.grad_norm);
}

inline bool has_broken_loss(const Reading& reading) {
  return (reading.loss && !std::isfinite(*reading.loss)) || hides_nan(reading);
}

// Finds losses and gradient norms that are NaN or infinite.
class NonFiniteDetector {
 public:
  explicit NonFiniteDetector(FindingBook& book) : loss_{book}, gradient_{book}, validation_{book}, null_{book} {}

  void judge(const Reading& reading);
  void judge_other_loss(std::string_view field, double value, const Position& position);
  // No proof, so no job is stopped over it.
  void judge_nulls(std::int64_t first_step);
  void judge_validation(double loss, const Position& position);
  // Its loss may be long in coming, and the last attempt's says nothing of it.
  void begin_attempt() { broken_in_a_row_ = 0; }

  // Set while the loss has been broken for several readings up to the last.
  std::optional<std::string> lasting_evidence() const;

 private:
  void raise_loss(const Position& position, std::string message, std::string evidence);
  void judge_gradient(const Reading& reading);

  Incident loss_;
  Incident gradient_;
  Incident validation_;
  Incident null_;
  std::optional<double> last_finite_;
  std::string first_evidence_;
  std::int64_t broken_ = 0;
  std::int64_t broken_in_a_row_ = 0;
  std::int64_t finite_in_a_row_ = 0;
  Position first_finite_;
  std::int64_t broken_gradients_in_a_row_ = 0;
  std::int64_t finite_gradients_ = 0;
  bool overflow_mentioned_ = false;
  bool validation_mentioned_ = false;
};

}  // namespace trainsitter

#pragma once

#include "base/window.hpp"
#include "judge/finding_book.hpp"
#include "model/reading.hpp"

namespace trainsitter {

// For losses that rise, fall and change sign as a matter of course: only growth by orders of magnitude is a fault.
class ExplodingLossDetector {
 public:
  explicit ExplodingLossDetector(FindingBook& book) : incident_{book} {}

  void judge(double loss, const Position& position);
  bool lasts() const {
    return incident_.is_open() && incident_.severity() == Severity::critical && sizes_.ago(0) >= median(sizes_.last());
  }

 private:
  Incident incident_;
  Window<double, 8> sizes_;
  std::int64_t readings_ = 0;
  double early_size_ = 0;
  double largest_ = 0;
};

}  // namespace trainsitter

#pragma once

#include "base/window.hpp"
#include "judge/finding_book.hpp"
#include "model/reading.hpp"

namespace trainsitter {

// A loss that drops to zero and stays there. One that gets there smoothly, or often visits it, is left alone.
class ZeroLossDetector {
 public:
  explicit ZeroLossDetector(FindingBook& book) : incident_{book} {}

  void judge(double loss, const Position& position, bool wanders);

 private:
  std::int64_t zeros_beyond_chance() const;
  bool fell_abruptly() const;

  Incident incident_;
  Window<double, 32> before_;  // Leaves out the present stretch of zeros.
  std::int64_t zeros_in_a_row_ = 0;
  std::int64_t passed_zeros_ = 0;
  std::int64_t others_ = 0;
  double largest_zero_ = 0;
  Position first_zero_;
};

}  // namespace trainsitter

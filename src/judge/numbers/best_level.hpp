#pragma once

#include <optional>

#include "base/window.hpp"

namespace trainsitter {

// The lowest that a series has been. Where it is noisy, that is its lowest mean and not its luckiest reading.
class BestLevel {
 public:
  static constexpr std::size_t readings_in_mean = 16;

  // Returns whether it is the lowest so far.
  bool add(double value) {
    setbacks_ += count_ > 0 && value > recent_.ago(0) ? 1 : 0;
    recent_.push(value);
    const bool is_lowest = ++count_ == 1 || value < lowest_;
    if (is_lowest) lowest_ = value;
    // Long series make do with the means of whole blocks.
    if (count_ < readings_in_mean || (count_ > 4096 && count_ % readings_in_mean != 0)) return is_lowest && !is_mean();
    double mean = 0;
    for (std::size_t age = 0; age < readings_in_mean; ++age) mean += recent_.ago(age) / readings_in_mean;
    const bool is_lowest_mean = !lowest_mean_ || mean < *lowest_mean_;
    if (is_lowest_mean) lowest_mean_ = mean;
    return is_mean() ? is_lowest_mean : is_lowest;
  }

  bool is_mean() const { return count_ >= 2 * readings_in_mean && 5 * setbacks_ > count_; }
  std::optional<double> best() const {
    if (count_ == 0) return std::nullopt;
    return is_mean() ? lowest_mean_ : lowest_;
  }

 private:
  Window<double, readings_in_mean> recent_;
  std::size_t count_ = 0;
  std::size_t setbacks_ = 0;
  double lowest_ = 0;
  std::optional<double> lowest_mean_;
};

}  // namespace trainsitter

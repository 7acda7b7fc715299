#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

namespace trainsitter {

// Many JSON writers put null for NaN, and others for a value that was not measured at that step. This tells them apart
// by how long the nulls last.
class NullLosses {
 public:
  // Returns the step of the first, once they have lasted. `readings` had a number.
  std::optional<std::int64_t> take(std::int64_t step, std::int64_t readings) {
    if (in_a_row_ > 0 && step <= last_) return std::nullopt;
    if (in_a_row_++ == 0) first_ = step;
    last_ = step;
    constexpr std::int64_t readings_to_know_gaps = 3;
    const bool lasts = in_a_row_ == std::max<std::int64_t>(10, 3 * longest_) && readings >= readings_to_know_gaps;
    return lasts ? std::optional{first_} : std::nullopt;
  }

  void note_number() { longest_ = std::max(longest_, std::exchange(in_a_row_, 0)); }

 private:
  std::int64_t first_ = 0;
  std::int64_t last_ = 0;
  std::int64_t in_a_row_ = 0;
  std::int64_t longest_ = 0;
};

}  // namespace trainsitter

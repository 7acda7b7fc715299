#pragma once

#include <cstdint>
#include <limits>
#include <string_view>

#include "checkpoint/inspection.hpp"

namespace trainsitter {

// FNUZ is either 8-bit format of AMD's, whose one NaN is where -0 would be.
enum class FloatFormat : std::uint8_t { none, fnuz, e4m3, e5m2, half, bfloat16, single, wide };

// Looks for NaN and infinity in the bytes of one tensor, as they stream past.
class FloatScan {
 public:
  // Only the bytes from `begin` to `end` count: the rest of a storage may never have been written to.
  explicit FloatScan(FloatFormat format, std::uint64_t begin = 0,
                     std::uint64_t end = std::numeric_limits<std::uint64_t>::max())
      : format_{format}, begin_{begin}, end_{end} {}

  // Each piece but the last must hold whole numbers.
  void take(std::string_view piece);

  bool found_nan() const;
  bool found_infinity() const;

  // A NaN among the weights is a fault. Elsewhere it is a remark, as an infinity always is.
  Checked<> judge(std::string_view tensor, bool is_weight, Facts& facts) const;

 private:
  FloatFormat format_;
  std::uint64_t begin_;
  std::uint64_t end_;
  std::uint64_t position_ = 0;
  std::uint64_t largest_ = 0;  // Of the bit patterns without their sign, among which NaNs sort above infinity.
};

}  // namespace trainsitter

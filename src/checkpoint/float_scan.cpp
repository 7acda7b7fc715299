#include "checkpoint/float_scan.hpp"

#include "base/little_endian.hpp"
#include "base/text.hpp"

// The clone is chosen before ThreadSanitizer has started, which crashes it.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define TRAINSITTER_VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define TRAINSITTER_VECTORISED
#endif

namespace trainsitter {
namespace {

struct FloatLayout {
  std::size_t bytes;
  std::uint64_t infinity;
};

FloatLayout layout_of(FloatFormat format) {
  // e4m3 has no infinity: its one NaN comes straight after its largest number.
  constexpr FloatLayout layouts[] = {{1, 0xFF},   {1, 0x7F},   {1, 0x7E},       {1, 0x7C},
                                     {2, 0x7C00}, {2, 0x7F80}, {4, 0x7F800000}, {8, 0x7FF0000000000000}};
  return layouts[static_cast<std::size_t>(format)];
}

template <typename Bits>
[[gnu::always_inline]] inline std::uint64_t largest_as(std::string_view bytes) {
  using Vector [[gnu::vector_size(32)]] = Bits;
  constexpr Bits magnitude = std::numeric_limits<Bits>::max();
  Vector first{};
  Vector second{};
  std::size_t at = 0;
  for (; at + 2 * sizeof(Vector) <= bytes.size(); at += 2 * sizeof(Vector)) {
    Vector a;
    Vector b;
    std::memcpy(&a, bytes.begin() + at, sizeof a);
    std::memcpy(&b, bytes.begin() + at + sizeof a, sizeof b);
    a &= magnitude;
    b &= magnitude;
    first = first > a ? first : a;
    second = second > b ? second : b;
  }
  Bits largest = 0;
  for (std::size_t lane = 0; lane < sizeof(Vector) / sizeof(Bits); ++lane)
    largest = std::max({largest, Bits{first[lane]}, Bits{second[lane]}});
  for (; at + sizeof(Bits) <= bytes.size(); at += sizeof(Bits)) {
    largest = std::max(largest, static_cast<Bits>(load_little<Bits>(bytes, at) & magnitude));
  }
  return static_cast<std::make_unsigned_t<Bits>>(largest);
}

TRAINSITTER_VECTORISED std::uint64_t largest_magnitude(std::string_view bytes, std::size_t width) {
  if (width == 1) return largest_as<std::int8_t>(bytes);
  if (width == 2) return largest_as<std::int16_t>(bytes);
  return width == 4 ? largest_as<std::int32_t>(bytes) : largest_as<std::int64_t>(bytes);
}

}  // namespace

void FloatScan::take(std::string_view piece) {
  const std::uint64_t start = std::exchange(position_, position_ + piece.size());
  const std::uint64_t from = std::clamp(begin_, start, position_);
  const std::uint64_t to = std::clamp(end_, from, position_);
  if (format_ == FloatFormat::none) return;
  const std::string_view bytes = piece.substr(from - start, to - from);
  const bool is_fnuz = format_ == FloatFormat::fnuz;
  if (is_fnuz && !bytes.contains('\x80')) return;
  largest_ = is_fnuz ? 0x80 : std::max(largest_, largest_magnitude(bytes, layout_of(format_).bytes));
}

bool FloatScan::found_nan() const { return largest_ > layout_of(format_).infinity; }

bool FloatScan::found_infinity() const {
  return format_ != FloatFormat::e4m3 && largest_ == layout_of(format_).infinity;
}

Checked<> FloatScan::judge(std::string_view tensor, bool is_weight, Facts& facts) const {
  facts.has_scanned_weights |= is_weight && format_ != FloatFormat::none;
  if (found_nan() && is_weight) return fault(Flaw::not_finite, "has a NaN in {}", printable(tensor));
  if (found_nan()) facts.remark(fmt::format("a NaN in {}, which is not known to be a weight", printable(tensor)));
  // A best score begins as one.
  if (found_infinity() && is_weight) facts.remark(fmt::format("an infinity in {}, as masks have", printable(tensor)));
  return {};
}

}  // namespace trainsitter

#include "logs/line_template.hpp"

#include <re2/re2.h>

#include <cstring>

#include "logs/byte_vectors.hpp"

namespace trainsitter {
namespace {

template <typename Word>
bool same_word(const char* a, const char* b) {
  Word left;
  Word right;
  std::memcpy(&left, a, sizeof left);
  std::memcpy(&right, b, sizeof right);
  return left == right;
}

// For pieces of a few bytes this takes a third of the time of a call to memcmp().
inline bool same_bytes(const char* a, const char* b, std::size_t size) {
  if (size >= 8) {
    for (std::size_t at = 0; at + 8 < size; at += 8) {
      if (!same_word<std::uint64_t>(a + at, b + at)) return false;
    }
    return same_word<std::uint64_t>(a + size - 8, b + size - 8);
  }
  if (size >= 4) return same_word<std::uint32_t>(a, b) && same_word<std::uint32_t>(a + size - 4, b + size - 4);
  return size == 0 || (a[0] == b[0] && a[size / 2] == b[size / 2] && a[size - 1] == b[size - 1]);
}

}  // namespace

DigitTemplate::DigitTemplate(std::string_view line, const std::vector<ValueSpan>& spans)
    : line_{line}, is_digit_(line.size(), '\0') {
  for (const ValueSpan& span : spans) {
    for (std::uint32_t at = span.begin; at < span.end; ++at) is_digit_[at] = is_digit(line[at]) ? '\xFF' : '\0';
    numbers_.push_back(plan(span));
  }
}

DigitTemplate::Number DigitTemplate::plan(const ValueSpan& span) {
  static const RE2 plain{R"([-+]?(?:\d+|([1-9])\d{0,2}(?:,\d{3})+)(?:\.(\d+))?(?:[eE]([-+]?)(\d{1,2}))?)"};
  constexpr std::size_t longest = 15;
  const std::string_view text = std::string_view{line_}.substr(span.begin, span.end - span.begin);
  // Other digits there might make a date.
  const bool may_go_on = span.end + 1 < line_.size() && is_digit(line_[span.end + 1]) && text.size() < 8 &&
                         is_one_of(line_.substr(span.end, 1), {"-", ".", ","});
  std::string lead, decimals, exponent_sign, exponent;  // NOLINT(readability-isolate-declaration)
  if (span.kind > ValueKind::real || text.size() > longest || may_go_on ||
      !RE2::FullMatch({text.data(), text.size()}, plain, &lead, &decimals, &exponent_sign, &exponent))
    return {span};
  const std::size_t places_before = places_.size();
  for (std::uint32_t at = span.begin; at < span.end; ++at) {
    if (is_digit(line_[at])) places_.push_back(at);
  }
  return {.span = span,
          .digits = static_cast<std::uint8_t>(places_.size() - places_before - exponent.size()),
          .exponent_digits = static_cast<std::uint8_t>(exponent.size()),
          .exponent_sign = static_cast<std::int8_t>(exponent_sign == "-" ? -1 : 1),
          .decimals = static_cast<std::uint8_t>(decimals.size()),
          .is_grouped = !lead.empty(),
          .sign = text[0] == '-' ? -1.0 : 1.0};
}

inline bool DigitTemplate::has_same_form(std::string_view line) const {
  if (line.size() != line_.size() || line.size() < sizeof(Bytes16)) return false;
  const auto differences = [&](std::size_t at) {
    const Bytes16 bytes = load16(line.data() + at);
    const Bytes16 digits = load16(is_digit_.data() + at) & Bytes16(bytes - '0' < 10);
    return (bytes ^ load16(line_.data() + at)) & ~digits;
  };
  const std::size_t last = line.size() - sizeof(Bytes16);
  Bytes16 found = differences(last);
  for (std::size_t at = 0; at < last; at += sizeof(Bytes16)) found |= differences(at);
  return !any_set(found);
}

bool DigitTemplate::scan(std::string_view line, Number& number) {
  const auto [begin, end, kind] = number.span;
  if (number.scanned && same_bytes(line.data() + begin, line_.data() + begin, end - begin)) return true;
  const ScannedValue scanned = scan_value(line.data() + begin, line.data() + line.size());
  if (scanned.kind != kind || scanned.end != line.data() + end) return false;
  std::memcpy(line_.data() + begin, line.data() + begin, end - begin);
  number.scanned = scanned.value;
  return true;
}

bool DigitTemplate::read(std::string_view line, std::vector<double>& values) {
  if (!has_same_form(line)) return false;
  values.resize(numbers_.size());
  double* value = values.data();
  const std::uint32_t* place = places_.data();
  const auto take_digits = [&](std::size_t count) {
    std::int64_t digits = 0;
    for (const std::uint32_t* const end = place + count; place != end; ++place)
      digits = digits * 10 + (line[*place] & 15);
    return digits;
  };
  for (Number& number : numbers_) {
    if (number.digits == 0) {
      if (!scan(line, number)) return false;
      *value++ = *number.scanned;
      continue;
    }
    if (number.is_grouped && line[*place] == '0') return false;
    const double digits = number.sign * static_cast<double>(take_digits(number.digits));
    if (number.exponent_digits == 0) {
      *value++ = digits / exact_powers_of_ten[number.decimals];
      continue;
    }
    const std::int64_t exponent = number.exponent_sign * take_digits(number.exponent_digits) - number.decimals;
    if (std::abs(exponent) >= std::ssize(exact_powers_of_ten)) return false;
    *value++ = exponent < 0 ? digits / exact_powers_of_ten[-exponent] : digits * exact_powers_of_ten[exponent];
  }
  return true;
}

void LineTemplate::learn(std::string_view line, const std::vector<ValueSpan>& spans) {
  line_ = line;
  spans_ = spans;
}

bool LineTemplate::read_any_width(std::string_view line, std::vector<double>& values) {
  values.resize(spans_.size());
  double* value = values.data();
  const char* at = line.data();
  const char* const end = at + line.size();
  std::size_t known_at = 0;
  for (const ValueSpan& span : spans_) {
    const std::size_t between = span.begin - known_at;
    if (static_cast<std::size_t>(end - at) <= between || !same_bytes(at, line_.data() + known_at, between))
      return false;
    const ScannedValue scanned = scan_value(at + between, end);
    if (scanned.kind != span.kind) return false;
    *value++ = scanned.value;
    at = scanned.end;
    known_at = span.end;
  }
  const std::size_t rest = line_.size() - known_at;
  if (static_cast<std::size_t>(end - at) != rest || !same_bytes(at, line_.data() + known_at, rest)) return false;
  // The widths have changed for good, or vary. Trying them anew now and then costs little in either case.
  if (constexpr std::uint32_t patience = 128; ++misses_ % patience == 0) {
    LexedLine lexed;
    lex_line(line, lexed);
    if (std::ranges::equal(lexed.spans, spans_, {}, &ValueSpan::kind, &ValueSpan::kind))
      digits_ = std::make_unique<DigitTemplate>(line, lexed.spans);
  }
  return true;
}

}  // namespace trainsitter

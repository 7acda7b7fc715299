#include "cli/values.hpp"

#include <cmath>

#include "base/text.hpp"
#include "base/units.hpp"

namespace trainsitter {

Result<bool> as_switch(std::string_view text) {
  const std::string word = lowercase(trim(text));
  if (is_one_of(word, {"true", "yes", "on", "1"})) return true;
  if (is_one_of(word, {"false", "no", "off", "0"})) return false;
  return fail("'{}' is neither true nor false", printable(text));
}

Result<std::string> as_text(std::string_view text) {
  if (text.empty()) return fail("the value is empty");
  return std::string{text};
}

Result<std::string> as_file_name(std::string_view text) {
  constexpr std::size_t longest = 200;
  if (text.empty() || text.contains('/') || text.size() > longest || printable(text) != text) {
    return fail("'{}' cannot be the name of a folder", printable(text));
  }
  return std::string{text};
}

Result<std::int64_t> as_count(std::string_view text, std::int64_t least, std::int64_t most) {
  std::string digits;
  bool grouped_in_threes = true;
  for (const std::string_view group : split(trim(text), text.contains(',') ? ',' : '_')) {
    grouped_in_threes &= digits.empty() || group.size() == 3;
    digits += group;
  }
  const auto number = parse_real(digits);
  if (!number || !grouped_in_threes || *number != std::floor(*number))
    return fail("'{}' is not a whole number", printable(text));
  if (*number < static_cast<double>(least)) return fail("it must be at least {}", least);
  if (*number > static_cast<double>(most)) return fail("it can be at most {}", with_commas(most));
  return static_cast<std::int64_t>(*number);
}

Result<double> as_number_over(std::string_view text, double bound) {
  const auto number = parse_real(trim(text));
  if (!number || !std::isfinite(*number) || *number <= bound)
    return fail("'{}' is not a number over {}", printable(text), bound);
  return *number;
}

Result<double> as_percent(std::string_view text) {
  const auto number = parse_real(trim(text.substr(0, text.size() - (text.ends_with('%') ? 1 : 0))));
  if (!number || !(*number >= 0 && *number <= 100))
    return fail("'{}' is not a percentage from 0 to 100", printable(text));
  return *number;
}

Result<Seconds> as_positive_duration(std::string_view text) {
  auto duration = parse_duration(text);
  if (duration && *duration <= Seconds{0}) return fail("it must be longer than 0");
  return duration;
}

Result<std::vector<std::string>> split_arguments(std::string_view text) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = '\0';
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (quote == '\0' && is_space(c)) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (c == '\\' && quote != '\'' && at + 1 < text.size()) {
      words.back() += text[++at];
    } else if (quote == '\0' ? c == '"' || c == '\'' : c == quote) {
      quote = quote == '\0' ? c : '\0';
    } else {
      words.back() += c;
    }
  }
  if (quote != '\0') return fail("a quote is not closed");
  return words;
}

}  // namespace trainsitter

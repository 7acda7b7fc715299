#include "logs/rank_label.hpp"

#include <re2/re2.h>

#include "base/text.hpp"

namespace trainsitter {
namespace {

bool skip(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::optional<int> take_rank(std::string_view& text) {
  constexpr std::size_t longest = 6;
  int rank = 0;
  std::size_t digits = 0;
  for (; digits < text.size() && digits < longest && is_digit(text[digits]); ++digits) {
    rank = rank * 10 + (text[digits] - '0');
  }
  text.remove_prefix(digits);
  return digits > 0 ? std::optional{rank} : std::nullopt;
}

std::optional<LabelledLine> after_bracket_label(std::string_view text) {
  if (skip(text, "[rank") || skip(text, "[default")) {
    const auto rank = take_rank(text);
    if (rank && skip(text, "]:")) return LabelledLine{text, rank};
  } else if (skip(text, "[1,")) {
    const auto rank = take_rank(text);
    if (rank && (skip(text, "]<stdout>:") || skip(text, "]<stderr>:"))) return LabelledLine{text, rank};
  }
  return std::nullopt;
}

std::optional<LabelledLine> after_srun_label(std::string_view text) {
  while (skip(text, " ")) {
  }
  const auto rank = take_rank(text);
  if (rank && skip(text, ":") && (text.empty() || text[0] == ' ')) return LabelledLine{text, rank};
  return std::nullopt;
}

std::optional<LabelledLine> after_ray_label(std::string_view text) {
  constexpr std::size_t longest = 120;
  const std::size_t end = text.substr(0, longest).find(')');
  if (end == std::string_view::npos || !text.substr(0, end).contains("pid=")) return std::nullopt;
  return LabelledLine{text.substr(end + 1), std::nullopt};
}

std::optional<LabelledLine> after_one_label(std::string_view text) {
  if (text.empty()) return std::nullopt;
  if (text[0] == '[') return after_bracket_label(text);
  if (text[0] == '(') return after_ray_label(text);
  return after_srun_label(text);
}

}  // namespace

LabelledLine without_rank_label(std::string_view line) {
  LabelledLine result{line, std::nullopt};
  // The innermost label is the most exact: srun's task may be a whole node.
  while (const auto inner = after_one_label(result.text)) {
    result.text = inner->text;
    skip(result.text, " ");
    if (inner->rank) result.rank = inner->rank;
  }
  return result;
}

bool may_hold_inner_label(std::string_view line) {
  constexpr std::size_t farthest = 120;
  return contains_any(line.substr(0, farthest), {"]:", ">:", "pid="});
}

LabelledLine without_inner_labels(LabelledLine line, std::string& room) {
  static const RE2 prefix{
      R"(^((?:\[?(?:[A-Z][a-z]{2} +){0,2}\d[-\d/T ,.+Z]*\d:\d\d[-\d:,. +Z]*\]?:? *(?:(?:stdout|stderr) F |\| )?)?)((?:[\w.-]+(?::| +\|) )?))"
      R"((\[(?:rank|default)\d+\]:|\[1,\d+\]<std|\([^)]*pid=))",
      RE2::Latin1};
  re2::StringPiece stamp;
  re2::StringPiece host;
  if (!may_hold_inner_label(line.text) ||
      !RE2::PartialMatch({line.text.data(), line.text.size()}, prefix, &stamp, &host))
    return line;
  const LabelledLine inner = without_rank_label(line.text.substr(stamp.size() + host.size()));
  room.assign(stamp.data(), stamp.size());
  if (!room.empty() && !room.ends_with(' ')) room += ' ';
  room += inner.text;
  return {room, inner.rank ? inner.rank : line.rank};
}

LabelledLine LeadingNumber::read(std::string_view line) {
  const LabelledLine labelled = without_rank_label(line);
  const auto outer = labelled.rank ? after_srun_label(line) : std::nullopt;
  const bool is_only_label = outer && outer->text.size() <= labelled.text.size() + 1;
  return is_only_label && is_step(*outer->rank, labelled.text) ? LabelledLine{line, std::nullopt} : labelled;
}

bool LeadingNumber::is_step(int number, std::string_view text) {
  // More tasks than this do not print in order.
  constexpr int rises_of_steps_only = 64;
  constexpr int most_lines_a_step = 4;
  const bool needs_a_step =
      contains_any(text, {"oss", " avg, "}) && !contains_any(text, {"tep", "ter ", "teration", "poch", "atch "});
  if (!needs_a_step) {
    seems_a_label_ |= number != last_;
    return false;
  }
  repeats_ = number == last_ ? repeats_ + 1 : 0;
  if (last_ && number > *last_) rises_ = std::min(rises_ + 1, rises_of_steps_only);
  if (rises_ < rises_of_steps_only && (number < last_ || repeats_ >= most_lines_a_step)) {
    seems_a_label_ = true;
    rises_ = 0;
  }
  last_ = number;
  return !seems_a_label_ || rises_ == rises_of_steps_only;
}

}  // namespace trainsitter

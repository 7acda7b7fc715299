#include "logs/json_document.hpp"

#include <fmt/format.h>

#include "logs/column_lists.hpp"

namespace trainsitter {

bool JsonDocument::begins(std::string_view start) {
  start = trim(start);
  if (start.starts_with('[')) return trim(start.substr(1)).starts_with('{');
  if (!start.starts_with('{') || !trim(start.substr(1)).starts_with('"')) return false;
  // JSON lines are read as text, so that a torn line spoils no other.
  const std::string_view first_line = trim(start.substr(0, start.find_first_of("\r\n")));
  const bool is_whole_file = first_line.size() == start.size();
  return first_line == "{" ||
         (is_whole_file && contains_any(first_line, {"\"log_history\"", "loss\": [", "loss\":[", "[{"}));
}

std::optional<std::string_view> JsonDocument::feed(std::string_view bytes) {
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    const char c = bytes[at];
    if (in_string_) {
      in_string_ = escaped_ || c != '"';
      escaped_ = !escaped_ && c == '\\';
      append(c < ' ' && is_ascii(c) ? ' ' : c);
    } else if (open_.empty() && c != '{' && c != ',' && !is_space(c) && !(c == '[' && records_.capacity() == 0)) {
      return bytes.substr(at);
    } else if (c == '{' || c == '[') {
      open(c);
    } else if (c == '}' || c == ']') {
      close(c);
    } else if (!is_space(c)) {
      in_string_ = c == '"';
      append(c);
      if (c == ',') append(' ');
    }
  }
  return std::nullopt;
}

void JsonDocument::append(char c) {
  if (records_.empty() || too_deep_ > 0) return;
  if (records_.back().size() < LineSplitter::max_line_bytes) {
    records_.back() += c;
  } else if (!std::exchange(cut_a_record_, true)) {
    interpreter_.remark("A JSON object is longer than 1 MiB; only that much of it was read.");
  }
}

void JsonDocument::open(char bracket) {
  if (open_.size() >= max_depth) {
    if (too_deep_++ == 0) interpreter_.remark(fmt::format("JSON nested deeper than {} levels was skipped.", max_depth));
    return;
  }
  if (bracket == '{' && (open_.empty() || open_.back() == '[')) {
    // Only the separators of a list of records would be left in the object around it.
    if (!records_.empty() && records_.back().ends_with(", ")) records_.back().resize(records_.back().size() - 2);
    records_.emplace_back();
  }
  open_ += bracket;
  append(bracket);
}

void JsonDocument::close(char bracket) {
  if (too_deep_ > 0) {
    --too_deep_;
    return;
  }
  append(bracket);
  const bool was_object = open_.back() == '{';
  open_.pop_back();
  if (!was_object || !(open_.empty() || open_.back() == '[')) return;
  const std::vector<std::string> rows = open_.empty() ? rows_of_columns(records_.back()) : std::vector<std::string>{};
  for (const std::string& row : rows) text_.take_record(row);
  if (rows.empty()) text_.take_record(records_.back());
  records_.pop_back();
}

}  // namespace trainsitter

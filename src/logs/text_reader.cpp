#include "logs/text_reader.hpp"

namespace trainsitter {

TextReader::TextReader(Interpreter& interpreter)
    : interpreter_{interpreter}, table_{interpreter}, shapes_{interpreter} {
  if (const auto& pattern = interpreter.options().pattern) pattern_.emplace(*pattern, interpreter);
}

void TextReader::feed(std::string_view bytes) {
  const auto take = [this](std::string_view line) { take_line(line); };
  if (!splitter_.is_between_lines()) {
    const std::size_t rest_of_line = std::min(bytes.find('\n'), bytes.size() - 1) + 1;
    splitter_.feed(bytes.substr(0, rest_of_line), take);
    bytes.remove_prefix(rest_of_line);
  }
  take_lines_of_known_form(bytes);
  splitter_.feed(bytes, take);
}

// Such a line has a known length and nothing to clean, so it need not be searched for either.
void TextReader::take_lines_of_known_form(std::string_view& bytes) {
  if (table_.has_header()) return;
  for (std::size_t length = 0; (length = shapes_.length_of_expected_line(bytes)) > 0; bytes.remove_prefix(length + 1)) {
    const std::string_view line = bytes.substr(0, length);
    splitter_.note_line_end();
    interpreter_.note_line(line);
    shapes_.take_expected(line);
  }
}

void TextReader::settle(bool writes_are_whole) {
  shapes_.settle();
  const auto [text, rank] = without_rank_label(splitter_.unfinished());
  // Only these endings show that the last number is whole.
  const std::string_view bar = trim(text);
  const bool is_status_line = writes_are_whole && splitter_.unfinished_redraws();
  if (!pattern_ && (is_status_line || bar.ends_with(']') || bar.ends_with("nan") || bar.size() < text.size())) {
    shapes_.take_unfinished(text, rank, is_status_line);
  }
}

void TextReader::finish() {
  splitter_.finish([this](std::string_view line) { take_line(line); });
  shapes_.close_block();
}

void TextReader::take_line(std::string_view line) {
  if (splitter_.take_cut()) interpreter_.remark("A line is longer than 1 MiB; only that much of it was read.");
  if (!table_.has_header() && shapes_.is_expected(line)) {
    interpreter_.note_line(line);
    return shapes_.take_expected(line);
  }
  const auto [text, rank] = without_inner_labels(leading_number_.read(line), unlabelled_);
  if (text.empty()) return;
  interpreter_.note_line(text);
  if (pattern_) {
    if (!pattern_->take(line, rank)) interpreter_.take_text(text, rank);
  } else if (!table_.take(text)) {
    shapes_.take(text, rank);
  }
}

}  // namespace trainsitter

#include "logs/terminal_text.hpp"

#include "base/text.hpp"

namespace trainsitter {
namespace {

constexpr std::size_t screen_rows = 64;

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }
bool is_control_byte(char byte) { return (static_cast<unsigned char>(byte) < 0x20 && byte != '\t') || byte == 0x7F; }

std::size_t characters_in(std::string_view text) {
  return text.size() - static_cast<std::size_t>(std::ranges::count_if(text, is_continuation));
}

std::size_t offset_after(std::string_view line, std::size_t from, std::size_t characters) {
  for (; from < line.size() && characters > 0; --characters) {
    for (++from; from < line.size() && is_continuation(line[from]);) ++from;
  }
  return from;
}

bool is_whole_escape(std::string_view sequence) {
  if (sequence.size() < 2) return false;
  const char last = sequence.back();
  if (sequence.size() > 256 || last == '\n') return true;
  if (sequence[1] == '[') return sequence.size() > 2 && last >= '@' && last <= '~';
  if (sequence[1] == ']') return last == '\a' || sequence.ends_with("\x1b\\");
  return sequence.size() > 2 || (last != '(' && last != ')');
}

}  // namespace

void TerminalText::feed(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::string_view text{bytes.begin(),
                                escape_.empty() ? std::ranges::find_if(bytes, is_control_byte) : bytes.begin()};
    if (!text.empty()) {
      put(text);
    } else if (escape_.empty()) {
      take_control(bytes[0]);
    } else {
      escape_ += bytes[0];
      if (is_whole_escape(escape_)) take_escape();
    }
    bytes.remove_prefix(std::max<std::size_t>(1, text.size()));
  }
}

void TerminalText::put(std::string_view text) {
  std::string& line = lines_[row_];
  const std::size_t end = offset_ == line.size() ? offset_ : offset_after(line, offset_, characters_in(text));
  line.replace(offset_, end - offset_, text);
  offset_ += text.size();
}

void TerminalText::take_control(char control) {
  if (control == '\x1b') escape_ = control;
  if (control == '\r' || control == '\n') offset_ = 0;
  if (control == '\n') move_to_row(row_ + 1);
  if (control != '\b') return;
  while (offset_ > 0) {
    --offset_;
    if (!is_continuation(lines_[row_][offset_])) break;
  }
}

void TerminalText::take_escape() {
  const std::string escape = std::exchange(escape_, {});
  if (escape.back() == '\n') return take_control('\n');
  if (escape[1] != '[') return;
  const auto number = parse_integer<std::size_t>(std::string_view{escape}.substr(2, escape.size() - 3)).value_or(0);
  const std::size_t count = std::clamp<std::size_t>(number, 1, screen_rows);
  std::string& line = lines_[row_];
  switch (escape.back()) {
    case 'F':
      offset_ = 0;
      [[fallthrough]];
    case 'A':
      highest_move_ = std::min(screen_rows, std::max(highest_move_, lines_.size() - 1 - row_ + count));
      return move_to_row(row_ - std::min(row_, count));
    case 'B':
      return move_to_row(row_ + count);
    case 'G':
      offset_ = offset_after(line, 0, count - 1);
      return;
    case 'J':
      if (number != 0) return;
      lines_.resize(row_ + 1);
      [[fallthrough]];
    case 'K':
      if (number != 0) offset_ = 0;
      return line.resize(offset_);
    default:
      return;
  }
}

void TerminalText::move_to_row(std::size_t row) {
  const std::size_t column = characters_in(std::string_view{lines_[row_]}.substr(0, offset_));
  row_ = row;
  if (row_ >= lines_.size()) lines_.resize(row_ + 1);
  offset_ = offset_after(lines_[row_], 0, column);
}

std::string TerminalText::take_lines(std::size_t count) {
  std::string text;
  for (; count > 0; --count) {
    const std::string& line = lines_.front();
    text.append(line, 0, line.find_last_not_of(' ') + 1) += '\n';
    lines_.pop_front();
    row_ -= std::min<std::size_t>(row_, 1);
  }
  return text;
}

std::string TerminalText::take_settled(bool is_idle) {
  const std::size_t open = (is_idle ? highest_move_ : screen_rows) + 1;
  return take_lines(std::min(row_, lines_.size() - std::min(open, lines_.size())));
}

std::string TerminalText::take_all() {
  while (lines_.size() > row_ && trim(lines_.back()).empty()) lines_.pop_back();
  std::string text = take_lines(lines_.size());
  *this = {};
  return text;
}

std::string TerminalText::take_up_to_cursor() {
  std::string text = take_lines(row_);
  text += lines_.front();
  *this = {};
  return text;
}

}  // namespace trainsitter

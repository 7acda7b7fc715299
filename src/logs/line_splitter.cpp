#include "logs/line_splitter.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "logs/byte_vectors.hpp"

namespace trainsitter {
namespace {

constexpr char escape = '\x1b';
constexpr std::string_view no_break_space = "\xC2\xA0";
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

// Written once for a single byte and for sixteen at a time.
auto needs_cleaning(auto byte) {
  return ((byte < 0x20) & (byte != '\n') & (byte != '\t')) | (byte == 0xEF) | (byte == 0xC2);
}
auto ends_line(auto byte) { return (byte == '\n') | (byte == '\r') | (byte == '\b'); }

std::optional<char> ascii_twin(std::string_view text) {
  if (text.size() < 3 || !(text.starts_with("\xEF\xBC") || text.starts_with("\xEF\xBD"))) return std::nullopt;
  const int offset = (text[1] & 1) << 6 | (text[2] & 0x3F);
  return offset >= 1 && offset <= '~' - ' ' ? std::optional{static_cast<char>(' ' + offset)} : std::nullopt;
}

std::size_t escape_sequence_length(std::string_view text) {
  if (text.size() < 2) return text.size();
  if (text[1] == ']') return std::min(text.find_first_of("\a\x1b", 2), text.size());  // A title or a link.
  const bool has_parameters = text[1] == '[';
  const char first_final = has_parameters ? 0x40 : 0x30;
  std::size_t length = has_parameters ? 2 : 1;
  while (length < text.size() && text[length] >= 0x20 && text[length] < first_final) ++length;
  return std::min(length + 1, text.size());
}

// Removes colour codes, cursor movements, byte-order marks and other control bytes, except tabs. Full-width signs and
// digits, and no-break spaces, become their ASCII twins.
void strip_terminal_codes(std::string_view line, std::string& plain) {
  plain.clear();
  while (!line.empty()) {
    const auto* const special = std::ranges::find_if(line, [](unsigned char byte) { return needs_cleaning(byte); });
    plain.append(line.begin(), special);
    line = {special, line.end()};
    if (line.empty()) return;
    if (line[0] == escape) {
      line.remove_prefix(escape_sequence_length(line));
    } else if (line.starts_with(byte_order_mark)) {
      line.remove_prefix(byte_order_mark.size());
    } else if (line.starts_with(no_break_space)) {
      plain += ' ';
      line.remove_prefix(no_break_space.size());
    } else if (const auto narrow = ascii_twin(line)) {
      plain += *narrow;
      line.remove_prefix(3);
    } else {
      if (static_cast<unsigned char>(line[0]) >= 0x80) plain += line[0];
      line.remove_prefix(1);
    }
  }
}

}  // namespace

bool LineSplitter::is_plain(std::string_view bytes) {
  Bytes16 found{};
  for (; bytes.size() >= sizeof found; bytes.remove_prefix(sizeof found)) {
    found |= Bytes16(needs_cleaning(load16(bytes.begin())));
  }
  return !any_set(found) && std::ranges::none_of(bytes, [](unsigned char byte) { return needs_cleaning(byte); });
}

std::size_t LineSplitter::find_line_end(std::string_view bytes) {
  std::size_t at = 0;
  while (at + sizeof(Bytes16) <= bytes.size() && !any_set(Bytes16(ends_line(load16(bytes.begin() + at))))) {
    at += sizeof(Bytes16);
  }
  for (; at < bytes.size(); ++at) {
    if (ends_line(bytes[at])) return at;
  }
  return std::string_view::npos;
}

std::string_view LineSplitter::cleaned(std::string_view line) {
  if (is_plain(line)) return line;
  strip_terminal_codes(line, cleaned_);
  return cleaned_;
}

void LineSplitter::keep(std::string_view piece) {
  // A log that was truncated under its writer begins with a hole, which must not use up the line's room.
  if (partial_.empty()) piece.remove_prefix(std::min(piece.find_first_not_of('\0'), piece.size()));
  const std::size_t room = max_line_bytes - partial_.size();
  cut_a_line_ |= piece.size() > room;
  partial_ += piece.substr(0, room);
}

}  // namespace trainsitter

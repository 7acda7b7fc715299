#include "logs/skeleton.hpp"

namespace trainsitter {
namespace {

class Lexer {
 public:
  Lexer(std::string_view line, LexedLine& result) : line_{line}, out_{result} {}

  void run() {
    while (at_ < line_.size()) {
      const char c = line_[at_];
      if (is_letter(c) || c == '_') {
        if (!may_spell_a_value(c) || !take_value()) take_word();
      } else if (c == ' ' || c == '\t') {
        take_padding();
      } else if (!is_ascii(c)) {
        take_wide_character();
      } else if (!(starts_value(c) && take_value()) && !take_ascii_bar()) {
        out_.skeleton += c < ' ' ? ' ' : c;
        ++at_;
      }
    }
  }

 private:
  char peek(std::size_t at) const { return at < line_.size() ? line_[at] : '\0'; }
  static bool may_spell_a_value(char c) { return to_lower(c) == 'n' || to_lower(c) == 'i'; }
  static bool is_word_byte(char c) { return is_letter(c) || is_digit(c) || c == '_'; }

  bool starts_value(char c) const {
    if (is_digit(c)) return true;
    const char before = at_ > 0 ? line_[at_ - 1] : ' ';
    return (c == '-' || c == '+' || c == '.') && !is_word_byte(before) && before != c;
  }

  bool take_value() {
    if (out_.values.size() >= max_values_per_line) return false;
    const ScannedValue scanned = scan_value(line_.data() + at_, line_.data() + line_.size());
    if (scanned.kind == ValueKind::none) return false;
    const auto end = static_cast<std::size_t>(scanned.end - line_.data());
    out_.skeleton += static_cast<char>(scanned.kind);
    out_.values.push_back(scanned.value);
    out_.spans.push_back({static_cast<std::uint32_t>(at_), static_cast<std::uint32_t>(end), scanned.kind});
    at_ = end;
    return true;
  }

  // Digits belong to the name in "top5" and "loss_aux_0", but not in "step100", "E7/50" or "loss0.31".
  bool digits_are_a_value(std::size_t word_begin, std::size_t digits_begin) const {
    std::size_t after = digits_begin;
    while (is_digit(peek(after))) ++after;
    if (peek(after) == '/' && is_digit(peek(after + 1))) return true;
    constexpr std::size_t longest_name = 9;
    if (digits_begin - word_begin > longest_name) return false;
    const std::string word = lowercase(line_.substr(word_begin, digits_begin - word_begin));
    if (word == "loss") return peek(after) == '.' && is_digit(peek(after + 1));
    return is_one_of(word, {"step", "iter", "iteration", "epoch", "ep", "it", "batch"}) && peek(after) != '_';
  }

  void take_word() {
    const std::size_t begin = at_;
    const bool follows_value = !out_.spans.empty() && out_.spans.back().end == at_;
    for (++at_; at_ < line_.size(); ++at_) {
      const char c = line_[at_];
      if (follows_value && at_ == begin + 1 && c == '/' && is_digit(peek(at_ + 1))) break;  // "20k/100k"
      if (is_digit(c) && is_letter(line_[at_ - 1]) && digits_are_a_value(begin, at_)) break;
      const bool joins = (c == '-' || c == '.' || c == '/' || c == '@') && is_word_byte(peek(at_ + 1));
      if (!is_word_byte(c) && !joins) break;
    }
    out_.skeleton += line_.substr(begin, at_ - begin);
  }

  void take_padding() {
    const std::size_t begin = at_;
    while (peek(at_) == ' ' || peek(at_) == '\t') ++at_;
    // Padding before a value varies with its width, and says nothing.
    const bool wide = (at_ - begin > 1 || line_[begin] == '\t') && !is_digit(peek(at_));
    out_.skeleton += wide ? skeleton_gap : ' ';
  }

  void add_bar() {
    if (!out_.skeleton.ends_with(skeleton_bar)) out_.skeleton += skeleton_bar;
  }

  // "50%|#####5    |" and "[====>.....]"
  bool take_ascii_bar() {
    constexpr std::size_t widest = 1000;
    const std::string_view rest = line_.substr(at_, widest);
    std::size_t last = std::string_view::npos;
    if (rest.starts_with("%|")) {
      last = rest.find('|', 2);
      if (last != std::string_view::npos && std::ranges::any_of(rest.substr(0, last), is_letter)) return false;
    } else if (rest[0] == '[') {
      last = rest.find_first_not_of("=>.#-* ", 1);
      if (last == std::string_view::npos || last < 6 || rest[last] != ']') return false;
    }
    if (last == std::string_view::npos) return false;
    if (rest[0] == '%') out_.skeleton += '%';
    add_bar();
    at_ += last + 1;
    return true;
  }

  // Letters of other scripts are copied. Symbols become the ASCII that they stand for, or a plain separator.
  void take_wide_character() {
    const auto byte = [&](std::size_t i) { return static_cast<unsigned>(static_cast<unsigned char>(peek(at_ + i))); };
    std::size_t length = 1;
    while (length < 4 && (byte(length) & 0xC0) == 0x80) ++length;
    const unsigned code = length == 3 ? (byte(0) & 0xF) << 12 | (byte(1) & 0x3F) << 6 | (byte(2) & 0x3F) : 0;
    if (code == 0x2502 || code == 0x2503 || code == 0x2551) {
      out_.skeleton += '|';
    } else if (code >= 0x2500 && code <= 0x25AE) {
      add_bar();
    } else if (code == 0x2192 || code == 0x21D2) {
      out_.skeleton += '>';  // Arrows.
    } else if (code == 0x3000 || code == 0x202F || byte(0) == 0xC2 || length == 1) {
      out_.skeleton += ' ';
    } else if (code >= 0x2018 && code <= 0x201D) {
      out_.skeleton += '"';
    } else if ((code >= 0x2000 && code <= 0x303F) || (code >= 0xFE00 && code <= 0xFFFD) || length == 4) {
      out_.skeleton += ';';
    } else {
      out_.skeleton += line_.substr(at_, length);
    }
    at_ += length;
  }

  std::string_view line_;
  LexedLine& out_;
  std::size_t at_ = 0;
};

}  // namespace

void lex_line(std::string_view line, LexedLine& result) {
  result.skeleton.clear();
  result.values.clear();
  result.spans.clear();
  Lexer{trim(line).empty() ? std::string_view{} : line, result}.run();
}

}  // namespace trainsitter

#pragma once

#include <cstring>
#include <string>
#include <string_view>
#include <utility>

namespace trainsitter {

// Cuts a stream into the lines that a terminal would have shown one after another: a carriage return or a backspace
// ends a line as a newline does. Empty lines are skipped. The result does not depend on how the bytes arrive.
class LineSplitter {
 public:
  static constexpr std::size_t max_line_bytes = std::size_t{1} << 20;

  template <typename OnLine>
  void feed(std::string_view bytes, OnLine&& on_line) {
    const bool plain = is_plain(bytes);
    while (!bytes.empty()) {
      const std::size_t end = plain ? bytes.find('\n') : find_line_end(bytes);
      const std::string_view piece = bytes.substr(0, end);
      if (end == std::string_view::npos) return keep(piece);
      if (partial_.empty() && piece.size() <= max_line_bytes) {
        if (!piece.empty()) on_line(plain ? piece : cleaned(piece));
      } else {
        keep(piece);
        finish(on_line);
      }
      redraws_ = bytes[end] == '\r';
      bytes.remove_prefix(end + 1);
    }
  }

  template <typename OnLine>
  void finish(OnLine&& on_line) {
    if (!partial_.empty()) on_line(cleaned(partial_));
    partial_.clear();
  }

  bool is_between_lines() const { return partial_.empty(); }
  // Whole lines have been taken without it.
  void note_line_end() { redraws_ = false; }

  // The line that has begun and not yet ended.
  std::string_view unfinished() { return cleaned(partial_); }
  // Whether it is drawn over the line before, and so will get no line end until it is replaced.
  bool unfinished_redraws() const { return redraws_; }
  // Whether a line has been cut to the limit since the last call.
  bool take_cut() { return std::exchange(cut_a_line_, false); }

 private:
  static bool is_plain(std::string_view bytes);
  static std::size_t find_line_end(std::string_view bytes);
  std::string_view cleaned(std::string_view line);
  void keep(std::string_view piece);

  std::string partial_;
  std::string cleaned_;
  bool cut_a_line_ = false;
  bool redraws_ = false;
};

}  // namespace trainsitter

#pragma once

#include <deque>
#include <string>

namespace trainsitter {

// Plays a job's output as a terminal would, and gives the lines that are left, without colours.
class TerminalText {
 public:
  void feed(std::string_view bytes);

  // Each of these takes whole lines away. With `is_idle`, only those stay that bars have been seen to draw over.
  std::string take_settled(bool is_idle = false);
  std::string take_all();
  // What is on the screen up to the cursor's line, which gets no line end.
  std::string take_up_to_cursor();

 private:
  void put(std::string_view text);
  void take_control(char control);
  void take_escape();
  void move_to_row(std::size_t row);
  std::string take_lines(std::size_t count);

  std::deque<std::string> lines_{""};
  std::size_t row_ = 0;
  std::size_t offset_ = 0;  // In bytes.
  std::size_t highest_move_ = 0;
  std::string escape_;  // One that has begun.
};

}  // namespace trainsitter

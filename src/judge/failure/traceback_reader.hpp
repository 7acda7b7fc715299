#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "model/signature.hpp"

namespace trainsitter {

// Follows Python tracebacks, of which those of several ranks may be interleaved.
class TracebackReader {
 public:
  struct Line {
    enum class Kind : std::uint8_t { other, frame, exception } kind = Kind::other;
    bool ignored = false;         // Python carried on: it was in a destructor, a thread or the logging module.
    bool from_top = false;        // The traceback begins at the program's top, as an uncaught one does.
    bool chained = false;         // Raised while the exception before it was being handled.
    bool ended_training = false;  // Its heading says so.
    bool in_torch_load = false;
    bool has_frames = false;
    Contexts contexts;        // What its frames show.
    std::string place;        // The innermost frame of the user's own code, as "train.py:42".
    std::optional<int> rank;  // Where the traceback has a heading that names one.
  };

  // `contexts` are those that the line shows, if it is part of a traceback.
  Line read(std::string_view line, std::optional<int> rank, Contexts contexts);

 private:
  struct State {
    Line next;
    int lines_left = 0;  // Positive within a traceback.
    int heading_lines_left = 0;
    bool has_frame = false;
  };

  static void begin(State& state);
  static Line end_with(std::string_view exception, State& state);
  static void read_heading(std::string_view line, State& state);
  static void read_frame(std::string_view frame, State& state);

  std::map<std::optional<int>, State> states_;
};

}  // namespace trainsitter

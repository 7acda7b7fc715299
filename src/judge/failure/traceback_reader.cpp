#include "judge/failure/traceback_reader.hpp"

#include <re2/re2.h>

#include "base/text.hpp"

namespace trainsitter {
namespace {

constexpr int longest_traceback = 1000;
constexpr std::size_t max_ranks = 4096;

bool matches(std::string_view line, const RE2& pattern) {
  return RE2::PartialMatch({line.data(), line.size()}, pattern);
}

// At the start of the line any class name will do; after a logger's prefix, only one that sounds like an error.
bool names_an_exception(std::string_view line, bool within_traceback) {
  static const RE2 any_class{R"(^((\w+\.)*_?[A-Z][a-z]+\w*(: |:?$)|(\w+\.)+(\w*error|timeout): ))", RE2::Latin1};
  static const RE2 error_at_start{R"(^(\w+\.)*\w*[A-Za-z](Error|Exception)(\(\w+\))?: )", RE2::Latin1};
  static const RE2 error_anywhere{
      R"((^|[\s\]:>%|/]|\^C)(\w+\.)*\w*(Error|Exception|KeyboardInterrupt)(\(\w+\))?(: |:?$))", RE2::Latin1};
  if (!within_traceback) return contains_any(line, {"Error", "Exception"}) && matches(line, error_at_start);
  if (line.starts_with(' ') || line.starts_with("│") || contains_any(line, {"  raise ", "  except "})) return false;
  // Behind a logger's prefix, a line of the source is still indented.
  if (contains_any(line, {"]    ", ":    "}) && !contains_any(line, {"Error: ", "Exception: "})) return false;
  return matches(line, error_anywhere) ||
         (matches(line, any_class) && !line.starts_with("Epoch") && !line.starts_with("Warning"));
}

// "ray::Worker.step() (pid=7, ip=10.0.0.1)" stands in the place of "Traceback".
bool heads_ray_traceback(std::string_view line) { return line.contains("ray::") && line.contains("(pid="); }

}  // namespace

TracebackReader::Line TracebackReader::read(std::string_view line, std::optional<int> rank, Contexts contexts) {
  if (states_.size() > max_ranks) states_.clear();
  State& state = states_[rank];
  if (line.contains("Traceback (most recent call last)")) {
    if (state.heading_lines_left == 0) state.next = {};
    begin(state);
    state.next.contexts.add(contexts);
    return {.kind = Line::Kind::frame};
  }
  const bool within = state.lines_left > 0;
  if (within) {
    --state.lines_left;
    state.next.contexts.add(contexts);
    // A label that has no space after it takes one of the two away.
    if (const std::size_t at = line.find(" File \"");
        at == 0 || (at != std::string_view::npos && line[at - 1] == ' ')) {
      read_frame(line.substr(at + 7), state);
      return {.kind = Line::Kind::frame};
    }
  }
  if (names_an_exception(line, within)) {
    if (!within) state.next = {};
    return end_with(line, state);
  }
  if (heads_ray_traceback(line)) {
    if (!within) state.next = {};
    begin(state);
    return {};
  }
  if (within && (line.starts_with("  ") || line.starts_with("│"))) return {.kind = Line::Kind::frame};
  read_heading(line, state);
  return {};
}

void TracebackReader::begin(State& state) {
  state.lines_left = longest_traceback;
  state.heading_lines_left = 0;
  state.has_frame = false;
}

TracebackReader::Line TracebackReader::end_with(std::string_view exception, State& state) {
  state.lines_left = 0;
  Line ended = state.next;
  ended.kind = Line::Kind::exception;
  // An error from another process is raised again with its own traceback as the message, and is as fatal as that.
  const bool is_from_ray = heads_ray_traceback(exception);
  if (is_from_ray || (exception.contains("Caught ") && contains_any(exception, {" in DataLoader", " in replica"}))) {
    state.next = {.ignored = ended.ignored,
                  .from_top = ended.from_top,
                  .ended_training = ended.ended_training,
                  .rank = ended.rank};
    state.heading_lines_left = 3;
    if (is_from_ray) begin(state);
  }
  return ended;
}

void TracebackReader::read_heading(std::string_view line, State& state) {
  if (state.heading_lines_left > 0) --state.heading_lines_left;
  if (!contains_any(line, {"xception", "Logging error", "-- Process ", "Error executing job", "Error in atexit",
                           "Retry attempt", "raining failed"}))
    return;
  static const RE2 spawned{R"(-- Process (\d{1,6}) terminated)", RE2::Latin1};
  int rank = 0;
  if (contains_any(line, {"During handling of the above exception", "was the direct cause of the following"})) {
    state.next.chained = true;
  } else if (contains_any(line, {"Exception ignored", "Exception in thread", "--- Logging error",
                                 "exception was never retrieved", "Error in atexit", "Retry attempt failed"})) {
    state.next = {.ignored = true};
  } else if (RE2::PartialMatch({line.data(), line.size()}, spawned, &rank)) {
    state.next = {.from_top = true, .rank = rank};
  } else if (contains_any(line, {"Exception during training", "Training failed"})) {
    state.next = {.from_top = true, .ended_training = true};
  } else if (contains_any(line, {"Error executing job", "Uncaught exception"})) {
    state.next = {.from_top = true};
  } else {
    return;
  }
  state.heading_lines_left = 3;
}

void TracebackReader::read_frame(std::string_view frame, State& state) {
  const std::string_view path = frame.substr(0, frame.find('"'));
  state.next.has_frames = true;
  if (!std::exchange(state.has_frame, true)) {
    // The job may run a model's answers as programs, whose errors are not its own.
    const bool may_be_snippet =
        path == "<string>" || path == "<stdin>" || path.substr(path.rfind('/') + 1).starts_with("tmp");
    state.next.from_top |=
        !may_be_snippet && contains_any(frame, {"in <module>", "in _run_module_as_main", "in _bootstrap"});
    state.next.ignored |= frame.contains("in _run_finalizers");
  }
  state.next.in_torch_load = path.ends_with("torch/serialization.py") ||
                             (state.next.in_torch_load && path.ends_with("_weights_only_unpickler.py"));
  const std::size_t at = frame.find("\", line ");
  if (at == std::string_view::npos || contains_any(path, {"-packages/", "/lib/python", "<"})) return;
  const std::string_view number = frame.substr(at + 8);
  state.next.place =
      std::string{path.substr(path.rfind('/') + 1)} + ":" + std::string{number.substr(0, number.find(','))};
}

}  // namespace trainsitter

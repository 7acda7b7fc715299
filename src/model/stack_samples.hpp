#pragma once

#include "model/snapshot.hpp"

namespace trainsitter {

struct SampledStack {
  std::vector<std::uint32_t> frames;  // Places in its recording's table, outermost first.
  std::int64_t count = 0;
};

// Some seconds of one process's Python stacks.
struct StackRecording {
  Time began;  // The same for those that were taken together.
  Seconds length{0};
  std::optional<int> rank;
  bool is_worker = false;
  bool has_torch = false;
  std::optional<std::int64_t> steps;   // That the job took meanwhile.
  std::optional<double> active_share;  // Its main thread ran, or was ready to.
  std::vector<Frame> frames;           // Those of libraries have no line.
  std::vector<SampledStack> stacks;    // Of the thread that trains or loads.
  std::vector<SampledStack> with_gil;  // Sampled as often, of whichever thread ran Python code.
};

struct StackSamples {
  std::vector<StackRecording> recordings;  // Oldest first.
  std::string trouble;                     // Why the latest could not be taken, and what to do.
};

enum class StepPhase : std::uint8_t { data, forward, backward, optimizer, communication, saving, evaluation, other };

template <>
struct EnumNames<StepPhase> {
  static constexpr std::string_view names[] = {"data",          "forward", "backward",   "optimizer",
                                               "communication", "saving",  "evaluation", "other"};
};

// A line of the user's own, with the time of the libraries that it calls.
struct HotLine {
  Frame place;
  double share = 0;
  StepPhase phase = StepPhase::other;  // Its main one.
  std::string calls;                   // The library's function that takes most of that time, if one does.
  bool is_in_worker = false;
};

// Where the trainers' time goes, by their stacks.
struct StepProfile {
  std::int64_t samples = 0;
  Seconds sampled{0};
  std::vector<Time> samplings;  // When each began.
  std::optional<int> rank;      // If it is of that one alone.
  std::array<double, std::size(EnumNames<StepPhase>::names)> phases{};
  std::vector<HotLine> hot_lines;  // Largest first.

  double share_of(StepPhase phase) const { return phases[static_cast<std::size_t>(phase)]; }
};

// Installed or generated code, and not the user's own.
bool is_library_file(std::string_view file);
// A library's wrapper or private function, whose name tells a user nothing.
bool is_plumbing(const Frame& frame);
// "step" for "Adam.step".
std::string_view bare_name(std::string_view function);
// "train.py:12 in main"
std::string describe(const Frame& frame);

}  // namespace trainsitter

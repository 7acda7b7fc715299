#pragma once

#include <set>
#include <span>

#include "model/stack_samples.hpp"

namespace trainsitter {

// What one sampled stack shows.
struct StackMeaning {
  StepPhase phase = StepPhase::other;
  const Frame* own = nullptr;     // The user's innermost.
  const Frame* called = nullptr;  // The library's function that it has called.
  bool is_one_off = false;        // It imports or compiles.
  bool waits_for_workers = false;
  bool is_in_framework = false;     // That line calls a framework, or the training loop.
  bool is_in_host_library = false;  // Inside that line, a library works that only ever uses the host.
};

// Reads stacks in the light of all that were sampled of a job.
class StackReader {
 public:
  explicit StackReader(std::span<const StackRecording* const> recordings);

  StackMeaning meaning_of(const StackRecording& recording, const SampledStack& stack) const;

 private:
  StepPhase phase_of(std::span<const Frame* const> frames) const;

  // These are on the way to a backward pass or an optimizer, so a name such as `train_and_evaluate` says nothing.
  std::set<std::pair<std::string_view, std::string_view>> loop_functions_;
  std::set<std::pair<std::string_view, int>> loop_lines_;
};

}  // namespace trainsitter

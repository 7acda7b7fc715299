#pragma once

#include "model/diagnosis.hpp"

namespace trainsitter {

// The user's function that spends most on the host, outside any framework.
struct HostWork {
  Frame place;  // Its costliest line.
  std::string calls;
  double share = 0;
};

// What the sampled stacks show, with what the rules need beyond that.
struct StackEvidence {
  StepProfile profile;
  // These are nothing, or 0, unless they were seen again and again.
  std::optional<HostWork> computing;
  std::optional<HostWork> without_gil;  // A tensor operation, a wait for the GPU, or any other wait.
  double own_loading_share = 0;         // The trainer reads its data itself.
  bool has_torch = false;
  std::optional<double> active_share;
};

// Of the recordings that were taken during `moments`, and of one rank alone if that was sampled.
std::optional<StackEvidence> weigh_stacks(const Observations& run, std::span<const Moment> moments,
                                          std::optional<int> rank);

// Their mean, by samples.
std::optional<StepProfile> merge_profiles(std::span<const StepProfile> profiles);

}  // namespace trainsitter

#pragma once

#include "cli/commands.hpp"
#include "policy/state.hpp"

// What `run` keeps so that `resume` can start its job again, and how that takes up a run.
namespace trainsitter {

inline constexpr const char* device_variables[] = {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
                                                   "ROCR_VISIBLE_DEVICES"};

// Empty if there is none.
Path program_on_path(const std::string& name);

RunLaunch launch_of(const Invocation& invocation, const std::optional<EarlierRun>& resumed);

// Withdraws what has stopped the run, and has the policy count its restarts anew.
void reopen_run(const EarlierRun& run, PolicyState& policy);

}  // namespace trainsitter

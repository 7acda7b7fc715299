#pragma once

#include "base/files.hpp"
#include "model/stack_samples.hpp"

// The sampled stacks of a run, or of one of its nodes.
namespace trainsitter {

inline Path stack_samples_in(const Path& folder) { return folder / "stacks.json"; }

Result<> write_stack_samples(const Path& folder, const StackSamples& samples);
StackSamples read_stack_samples(const Path& folder);

// Each sampler answers by writing its file anew.
Result<> request_stack_samples(const Path& run);
std::optional<Time> stack_samples_requested(const Path& run);

}  // namespace trainsitter

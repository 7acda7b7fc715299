#pragma once

#include "checkpoint/checkpoint.hpp"

// The files beside a series by which Megatron, verl and DeepSpeed resume.
namespace trainsitter {

struct TrackerState {
  Tracker tracker;
  Path path;
  std::int64_t step = 0;
};

// Nothing unless its framework keeps one, and that names a step.
std::optional<TrackerState> tracker_of(const Checkpoint& checkpoint);

// What the file holds when it names that checkpoint.
std::string tracker_text(const TrackerState& state, const Checkpoint& checkpoint);
Result<> point_tracker_at(const TrackerState& state, const Checkpoint& checkpoint);
// Links and small files that are named like "latest", and lead to `from`.
Result<> repoint_markers(const Checkpoint& from, const Checkpoint& to);

}  // namespace trainsitter

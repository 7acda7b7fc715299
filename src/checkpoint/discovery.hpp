#pragma once

#include <set>

#include "checkpoint/checkpoint.hpp"

namespace trainsitter {

// The checkpoints in one folder that are named alike, in their order; or one without a number.
using CheckpointSeries = std::vector<Checkpoint>;

// Searches a folder and its subfolders, and follows only a link that is named like a folder of checkpoints.
Result<std::vector<CheckpointSeries>> find_checkpoints(const Path& folder, bool with_subfolders = true);

// In that folder alone, which may hold anything: what surely is a checkpoint, and those of these names or series.
Result<std::vector<CheckpointSeries>> find_checkpoints_like(const Path& folder, const std::set<std::string>& names);

// Whether the path is one checkpoint, and not a folder of them.
bool is_one_checkpoint(const Path& path);

// The series that a single checkpoint belongs to.
CheckpointSeries series_around(const Path& path);

// What is in it leaves no doubt that it is one of a run's checkpoints.
bool is_recognised(const Checkpoint& checkpoint);

// "optimizer_500.pt", which belongs with "model_500.pt".
bool is_companion(std::string_view name);

}  // namespace trainsitter

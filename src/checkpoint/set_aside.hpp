#pragma once

#include "checkpoint/checkpoint.hpp"

namespace trainsitter {

// Where we may keep things for the series in a folder, best first: the run's folder, and a hidden one beside the
// series'. Frameworks list their own folder, and some raise on what they do not expect.
std::vector<Path> storage_for(const Path& series_folder, const Path& run_folder);

// Moves a checkpoint out of the job's way, overwriting nothing. Returns where it went.
Result<Path> set_aside(const Checkpoint& checkpoint, const Path& run_folder);

}  // namespace trainsitter

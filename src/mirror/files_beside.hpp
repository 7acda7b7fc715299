#pragma once

#include "checkpoint/checkpoint_index.hpp"
#include "mirror/manifest.hpp"

// What lies beside checkpoints, is no part of any, and is needed to use them.
namespace trainsitter {

// Small files with its step in their names, as "meta_200.json" beside "model_200.pt".
std::vector<std::string> sidecars_of(const Checkpoint& checkpoint);

// The links and files by which a job finds it, as they are when they name it.
std::vector<Marker> markers_of(const Checkpoint& checkpoint);

// The other files in that folder that have been written since then, such as an export's configuration. Up to 256.
std::vector<std::string> loose_files_in(const Path& folder, const CheckpointIndex& index, Time since);

}  // namespace trainsitter

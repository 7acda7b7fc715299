#pragma once

#include "checkpoint/checkpoint_index.hpp"
#include "mirror/manifest.hpp"

namespace trainsitter {

struct WantedSave {
  Checkpoint checkpoint;  // With the files that were saved along with it.
  Manifest manifest;      // It has no id and no checksums yet.
};

// What a mirror should hold of a run's checkpoints: the one to resume from first, then the best and the exports.
// Once the run has ended, its start is given, and what else it has written beside those comes last.
std::vector<WantedSave> saves_to_mirror(CheckpointIndex& index, std::optional<Time> started);

}  // namespace trainsitter

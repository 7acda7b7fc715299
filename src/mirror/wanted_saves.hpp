#pragma once

#include "checkpoint/checkpoint_index.hpp"
#include "mirror/manifest.hpp"

namespace trainsitter {

struct WantedSave {
  Checkpoint checkpoint;  // With the files that were saved along with it.
  Manifest manifest;      // It has no id and no checksums yet.
};

// What a mirror should hold of a run's checkpoints: the one to resume from first, then the best and the exports.
std::vector<WantedSave> saves_to_mirror(CheckpointIndex& index);

}  // namespace trainsitter

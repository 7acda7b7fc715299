#pragma once

#include <map>
#include <string>

#include "checkpoint/checkpoint_index.hpp"

namespace trainsitter {

// The checkpoints of a series that must stay whatever their age, each with its reason: the best, what markers and
// links point to, and what is not understood well enough to delete.
std::map<std::string, std::string> find_pins(const CheckpointIndex& index, std::span<const CheckpointPlace> series);

}  // namespace trainsitter

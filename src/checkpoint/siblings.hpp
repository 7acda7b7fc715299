#pragma once

#include "checkpoint/checkpoint_index.hpp"

namespace trainsitter {

// What a checkpoint that is sound in itself lacks, and those before it in its series have: the optimizer's state,
// files, or size. A change that lasts is the new normal. This only lowers its rank for resuming.
std::optional<std::string> shortfall_from_siblings(const CheckpointIndex& index, CheckpointPlace place);

}  // namespace trainsitter

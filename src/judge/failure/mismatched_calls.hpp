#pragma once

#include "judge/failure/collective_index.hpp"
#include "judge/failure/stuck_ranks.hpp"

namespace trainsitter {

// The earliest number under which the ranks made calls of different kinds or sizes.
std::optional<StuckRanks> find_mismatch(const CollectiveIndex& index);

// Gloo aborts a rank that is sent more than it expects, whether or not its own size is the wrong one.
std::optional<Failure> find_mismatch_behind_abort(const CollectiveIndex& index, int aborted);

}  // namespace trainsitter

#pragma once

#include <set>
#include <string>

#include "model/snapshot.hpp"

// Reasons why nothing can wake a job that does no work. Each is a phrase, or empty if there is none.
namespace trainsitter {

// A lost GPU, a crashed rank, or a dead worker that its trainer waits for.
std::string find_loss(const TreeSnapshot& tree, Time stall_began);

// By its stack or its GPU.
bool is_in_collective(const ProcessSnapshot& process, bool is_busy, Time stall_began);

// `busy` are the pids that use the CPU.
RankCount count_ranks(const TreeSnapshot& tree, const std::set<int>& busy, Time stall_began);
// `ranks` is summed over the job's machines.
std::string find_endless_collective(const RankCount& ranks);

}  // namespace trainsitter

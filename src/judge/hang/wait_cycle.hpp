#pragma once

#include <string>

#include "model/snapshot.hpp"

namespace trainsitter {

// Says how a trainer waits on a pipe or socket of the job's own that nothing in the job can still serve, or nothing.
// The two looks are of one stall, which began at `stall_began`; a thread that has woken between them is not stuck.
std::string find_wait_cycle(const TreeSnapshot& before, const TreeSnapshot& now, Time stall_began,
                            const TreeSnapshot& first_look);

}  // namespace trainsitter

#pragma once

#include "host/job_roles.hpp"

namespace trainsitter {

// Reads the counters of every thread and connection in a tree that has just been refreshed. A close look adds what
// each thread waits for. Stacks and GPUs are left to the caller.
TreeSnapshot snapshot_tree(const ProcessTree& tree, const ProcessRoles& roles, bool is_close);

// By what their launcher has told them.
bool has_ranks_elsewhere(std::span<const ProcessSnapshot> processes);

}  // namespace trainsitter

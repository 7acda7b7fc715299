#pragma once

#include <string>
#include <vector>

#include "observe/node_sampler.hpp"

namespace trainsitter {

// Runs one task of a launch and stands in for it. The first on a node starts that node's sampler. Returns the task's
// exit status, or dies of the signal that ended it; the error is that it did not start.
Result<int> run_node_task(const std::vector<std::string>& command, const NodePlace& place);

}  // namespace trainsitter

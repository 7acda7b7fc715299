#pragma once

#include "base/fd.hpp"
#include "host/process.hpp"

namespace trainsitter {

struct NodePlace {
  Path run;
  std::string name;
};

// Samples the processes below `top` until `link` gives the task's exit status, as one byte, or is closed.
void sample_node(const NodePlace& place, const ProcessId& top, const Fd& link);

}  // namespace trainsitter

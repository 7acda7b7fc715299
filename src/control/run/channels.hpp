#pragma once

#include <vector>

#include "base/error.hpp"
#include "base/fd.hpp"

namespace trainsitter {

// What the job writes to in place of one of our outputs: a terminal if that is one, else a pipe.
struct Channel {
  Fd ours;  // Non-blocking.
  Fd jobs;
  int target = -1;
  std::size_t capacity = 0;  // What the job can write without waiting for us, if that is a good deal.
};

// One channel if stdout and stderr go to the same place, which keeps their order; else stdout's and then stderr's.
Result<std::vector<Channel>> open_channels();

void copy_window_size(const Channel& channel);

}  // namespace trainsitter

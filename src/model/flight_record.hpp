#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/clock.hpp"

namespace trainsitter {

// One call of a collective, or a send or receive, as PyTorch's flight recorder noted it.
struct Collective {
  std::string group;
  std::string backend;      // A group may have two, which count apart.
  std::int64_t number = 0;  // Within its group. Ranks that agree give the same call the same number.
  std::string name;         // "all_reduce", or "send 0->1" by places in the group.
  std::string shape;        // Of its input, as "4096x8 Float".
  bool is_between_two = false;
  bool is_over = false;
  Time began;
};

struct ProcessGroup {
  std::string description;
  std::vector<int> ranks;
};

// What one rank's recorder held when it was dumped.
struct FlightRecord {
  int rank = 0;
  Time dumped;
  std::map<std::string, ProcessGroup> groups;
  std::vector<Collective> calls;  // Oldest first.
};

}  // namespace trainsitter

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "model/names.hpp"

namespace trainsitter {

// One call of a collective, or a send or receive, as PyTorch's flight recorder noted it.
struct Collective {
  std::string group;
  std::string backend;      // A group may have two, which count apart.
  std::int64_t number = 0;  // Within its group. Ranks that agree give the same call the same number.
  std::string name;         // "all_reduce", or "send 0->1" by places in the group.
  std::string size;         // Of its input, as "32768 Float".
  bool is_between_two = false;
  bool is_over = false;
  Time began;
};

struct ProcessGroup {
  std::string description;
  std::vector<int> ranks;
};

// What the probe saw of a rank, between two looks.
enum class RankState : std::uint8_t {
  unknown,       // PyTorch wrote the dump.
  communicates,  // Its collectives go on, so it gives no calls.
  computes,      // Its thread moves.
  stays,         // Its thread is at one instruction.
  waits,         // That is a wait for other ranks, which the recorder may not know of.
  failed,        // It has just raised an error, and the calls that this ended look finished.
};

template <>
struct EnumNames<RankState> {
  static constexpr std::string_view names[] = {"unknown", "communicates", "computes", "stays", "waits", "failed"};
};

// What one rank's recorder held when it was dumped.
struct FlightRecord {
  int rank = 0;
  Time dumped;
  std::map<std::string, ProcessGroup> groups;
  std::vector<Collective> calls;  // Oldest first.

  // The probe adds these.
  RankState state = RankState::unknown;
  int world_size = 0;
  std::int64_t request = 0;  // The one that it answers.
  std::string node;
  bool has_busy_threads = false;  // One of them may yet make a call.
};

}  // namespace trainsitter

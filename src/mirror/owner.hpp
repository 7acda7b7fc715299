#pragma once

#include "host/process.hpp"
#include "mirror/store.hpp"

namespace trainsitter {

inline constexpr Seconds between_signs_of_life{30};
// A writer that has given none for this long has gone with its machine.
inline constexpr Seconds writers_longest_silence{75};

// The supervisor that writes a mirror.
struct MirrorWriterId {
  std::string host;
  std::string pid_space;
  int pid = 0;
  std::uint64_t start_ticks = 0;

  bool operator==(const MirrorWriterId&) const = default;
};

MirrorWriterId writer_id_of(const ProcessId& front);

// mirror.json: whose a mirror is, and who is writing it.
struct MirrorOwner {
  int version = 1;
  std::vector<std::string> command;  // As runs are compared by it.
  std::string array_task;
  std::string run;  // The name of the run folder's copy.
  Time started;
  std::size_t attempts = 0;
  bool has_stepped = false;
  bool has_finished = false;
  std::optional<MirrorWriterId> writer;  // Nothing once it has left.
  Time updated;
};

// Nothing if no run has been mirrored there.
Result<std::optional<MirrorOwner>> read_owner(const MirrorStore& store);
Result<> write_owner(const MirrorStore& store, MirrorOwner owner);

}  // namespace trainsitter

#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/clock.hpp"

namespace trainsitter {

// How the copying of a run to its mirror is going.
struct MirrorStatus {
  std::string place;    // Fit to show.
  std::string sending;  // The checkpoint that is on its way.
  std::uint64_t sent_bytes = 0;
  std::uint64_t total_bytes = 0;
  Time last_moved;
  std::string newest;                // The last one that is up.
  std::optional<Time> behind_since;  // A newer one has been waiting, and none has arrived.
  std::string trouble;
  std::optional<Time> failing_since;
  bool is_idle = true;       // It has dealt with all that it was offered.
  bool is_lost = false;      // Another run has taken the mirror over.
  bool is_given_up = false;  // The run ends with something left to send.
};

}  // namespace trainsitter

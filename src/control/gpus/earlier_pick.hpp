#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gpu/leases.hpp"

namespace trainsitter {

inline constexpr std::string_view picked_variable = "TRAINSITTER_PICKED";

// What a pick leaves in the environment, for the next in the same shell and for those in the jobs that it starts.
struct EarlierPick {
  std::vector<std::string> leases;  // Its own last, after those that it had inherited.
  std::string chosen;               // The value that it gave to the selecting variable.
  std::vector<std::string> among;   // The ids that it chose from. None for a run, whose job stays within its GPUs.

  // Nothing if there is none, or it was made on another machine.
  static std::optional<EarlierPick> from_environment();
  std::string encoded() const;

  // As against inherited by the shell or script that has called us.
  static bool was_made_in_this_shell();
  // A job has been started with it, and may not have reached its GPUs yet.
  static bool has_a_job(const Lease& lease);
};

}  // namespace trainsitter

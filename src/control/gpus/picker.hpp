#pragma once

#include <functional>
#include <set>

#include "gpu/leases.hpp"
#include "host/spawn.hpp"
#include "judge/gpus/gpu_choice.hpp"

namespace trainsitter {

struct PickOptions {
  std::optional<std::size_t> count;
  std::optional<std::uint64_t> min_free_bytes;
  std::optional<Seconds> wait;
  bool allow_cpu = false;
  bool no_reserve = false;
  Path lease_folder = default_lease_folder;
};

struct Pick {
  std::vector<Gpu> gpus;
  std::optional<std::string> shortfall;  // Why there are none.
  std::vector<std::string> reasons;      // A line for each candidate.
  VariableChanges variables;
  Fd lease;  // For a run. It lists the GPUs even if nothing is reserved.
};

using Remark = std::function<void(std::string_view)>;

// Chooses and reserves, and waits for that if asked.
Pick pick_gpus(const PickOptions& options, LeaseKind kind, const Remark& remark);

// Keeps those of a run's GPUs that are sound, and chooses others for those that are `suspect` or unhealthy. The
// lease is rewritten. With nothing to replace, the pick is empty and has no shortfall. The memory errors of the
// `excused` were contained.
Pick replace_gpus(const PickOptions& options, int lease, const std::set<std::string>& suspect,
                  const std::set<std::string>& excused);

}  // namespace trainsitter

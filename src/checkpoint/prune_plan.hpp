#pragma once

#include <map>
#include <set>
#include <span>

#include "model/checkpoint.hpp"

namespace trainsitter {

struct PruneRules {
  std::int64_t keep = 15;
  std::int64_t keep_every = 10'000;  // 0 for no milestones.
};

struct PruneCandidate {
  CheckpointReport report;
  bool ties_with_next = false;  // Their names do not say which is later.
  std::optional<std::string> pin;
};

struct PrunePlan {
  std::vector<PruneDecision> decisions;
  std::set<std::size_t> relied_on;  // Those that others are deleted in favour of.
};

// Decides about one series, in its order. A checkpoint goes only if `keep` others are later both by their names and by
// their times, and are as fit to resume from. So an earlier run's last ones stay, whichever got further.
PrunePlan plan_prune(std::span<const PruneCandidate> series, const PruneRules& rules, Time now);

}  // namespace trainsitter

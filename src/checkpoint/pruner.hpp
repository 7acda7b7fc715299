#pragma once

#include "checkpoint/checkpoint_index.hpp"
#include "checkpoint/prune_plan.hpp"
#include "model/job_control.hpp"

namespace trainsitter {

struct PruneRequest {
  PruneRules rules;
  std::vector<Onset> troubles;  // The newest good one from before each stays.
  // Asked before each deletion.
  std::function<bool()> may_delete = [] { return false; };
  std::function<bool(const std::string&)> is_being_sent = [](const std::string&) { return false; };
  bool only_timed = false;
};

struct PruneResult {
  std::vector<PruneDecision> decisions;
  std::vector<std::string> troubles;  // Deletions that failed or were called off.
};

// Plans for the own checkpoints of each series in a scanned index, and reads the whole of each that the plan relies on
// before it deletes any.
PruneResult prune(CheckpointIndex& index, const PruneRequest& request, const Inspection& inspection);

// Waits until no other trainsitter is changing the folder. Where the file system has no locks, each deletion is still
// safe alone.
Fd lock_checkpoints(const Path& folder);

}  // namespace trainsitter

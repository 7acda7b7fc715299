#pragma once

#include "host/job_roles.hpp"

namespace trainsitter {

// Finds a person's SIGTERM or SIGINT to the job among those that the Python hook has seen a handler take.
class StopSignals {
 public:
  // Call it each second.
  void note_trainers(const ProcessTree& tree, const ProcessRoles& roles, Time last_progress);
  // `since` is when the attempt began, or later for a job that has trained on past a signal.
  std::optional<int> find(const Path& folder, pid_t main_process, Time since) const;

 private:
  std::map<pid_t, int> families_;  // For each rank, how many children its parent had. 0 for a lone trainer.
  std::map<pid_t, int> latest_;
  std::map<pid_t, int> most_ranks_;  // By their parent.
  Time looked_;
};

}  // namespace trainsitter

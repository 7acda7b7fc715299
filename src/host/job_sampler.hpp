#pragma once

#include "host/group_gauges.hpp"
#include "host/job_roles.hpp"
#include "host/private_memory.hpp"

namespace trainsitter {

// Measures the host's side of a job's moments.
class JobSampler {
 public:
  // Of a tree that has just been refreshed. The more glances a moment has, the finer its shares.
  void glance(const ProcessTree& tree) { roles_.glance(tree); }
  // The moment since the last call. The first call only sets the counters.
  std::optional<Moment> take(const ProcessTree& tree, const TreeUsage& usage);

  const Surroundings& surroundings() const { return group_.surroundings(); }
  std::map<int, pid_t> ranks() const { return roles_.ranks(); }
  ProcessRoles roles() const { return roles_.roles(); }

 private:
  JobRoles roles_;
  ThreadTimes threads_;
  PrivateMemory memory_;
  GroupGauges group_;
  std::optional<TreeUsage> usage_;
  std::map<pid_t, std::uint64_t> major_faults_;
};

}  // namespace trainsitter

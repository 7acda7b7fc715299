#pragma once

#include <map>

#include "host/python_stacks.hpp"
#include "host/tree_snapshot.hpp"
#include "judge/hang/look_schedule.hpp"
#include "observe/gpu_sampler.hpp"

namespace trainsitter {

// Takes close looks at the processes of one machine.
class TreeInspector {
 public:
  // The Python hook answers in `folder`.
  TreeInspector(const Path& folder, const GpuSampler& gpus) : folder_{folder}, gpus_{gpus}, stacks_{folder} {}

  // Call it each second, with a tree that has just been refreshed. It looks when that is due.
  std::optional<TreeSnapshot> tick(const ProcessTree& tree, ProcessRoles roles, bool has_stepped,
                                   std::optional<Time> overdue_since, Time now);
  // With every stack.
  TreeSnapshot evidence(const ProcessTree& tree);

 private:
  struct Seen {
    Seconds cpu_time{0};
    std::optional<std::int64_t> sleeps;  // Of the main thread, just after its stack was taken.
    Seconds main_cpu_time{0};
    std::vector<Frame> stack;
  };

  TreeSnapshot look(const ProcessTree& tree, bool takes_every_stack);
  void add_stack(ProcessSnapshot& process, const ProcessId& id, Seen& seen);

  Path folder_;
  const GpuSampler& gpus_;
  PythonStacks stacks_;
  LookSchedule schedule_;
  ProcessRoles roles_;
  std::map<int, int> ranks_;  // By pid, also of those that have ended.
  std::map<int, Seen> seen_;
};

}  // namespace trainsitter

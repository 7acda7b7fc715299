#include "observe/tree_inspector.hpp"

#include "base/contains.hpp"
#include "host/kernel_files.hpp"
#include "store/probe_files.hpp"

namespace trainsitter {

// A thread that has not woken is where it was, and is left in peace.
void TreeInspector::add_stack(ProcessSnapshot& process, const ProcessId& id, Seen& seen) {
  const ThreadSnapshot& main = process.threads[0];
  if (process.state == 'R' || seen.sleeps != main.sleeps || main.used.cpu_time - seen.main_cpu_time > Seconds{0.015}) {
    seen.stack = stacks_.of(id);
    seen.sleeps = keyed_number(read_file(proc_path(id.pid, "status")).value_or(""), "voluntary_ctxt_switches");
    seen.main_cpu_time = main.used.cpu_time;
  }
  process.stack = seen.stack;
}

TreeSnapshot TreeInspector::look(const ProcessTree& tree, bool takes_every_stack) {
  TreeSnapshot snapshot = snapshot_tree(tree, roles_, true);
  snapshot.output_bytes = stacks_.bytes_caused();
  const Time deadline = steady_now() + Seconds{5};
  const auto has_lost_sibling = [&](const ProcessSnapshot& process) {
    return roles_.trainers.contains(process.parent) && contains(snapshot.ended, process.parent, &EndedProcess::parent);
  };
  std::erase_if(seen_, [&](const auto& entry) { return !tree.members().contains(entry.first); });
  for (ProcessSnapshot& process : snapshot.processes) {
    const ProcessStatus& status = tree.members().at(process.pid).status;
    Seen& seen = seen_.try_emplace(process.pid, Seen{status.own_cpu_time}).first->second;
    const Seconds used = status.own_cpu_time - std::exchange(seen.cpu_time, status.own_cpu_time);
    const bool matters =
        process.is_trainer || process.state == 'R' || used > Seconds{0.05} || has_lost_sibling(process);
    if ((matters || takes_every_stack) && steady_now() < deadline) add_stack(process, status.id, seen);
    if (process.is_trainer) process.part = read_step_part(folder_, process.pid);
    process.gpus = gpus_.gpus_of(process.pid, snapshot.time);
  }
  for (EndedProcess& ended : snapshot.ended) {
    if (const auto rank = ranks_.find(ended.pid); rank != ranks_.end()) ended.rank = rank->second;
  }
  return snapshot;
}

std::optional<TreeSnapshot> TreeInspector::tick(const ProcessTree& tree, ProcessRoles roles, bool has_stepped,
                                                std::optional<Time> overdue_since, Time now) {
  roles_ = std::move(roles);
  for (const auto& [pid, rank] : roles_.trainers) {
    if (rank) ranks_[pid] = *rank;
  }
  const LookSchedule::Look due = schedule_.take_due(has_stepped, overdue_since, now);
  if (due == LookSchedule::Look::none) return std::nullopt;
  return due == LookSchedule::Look::close ? look(tree, false) : snapshot_tree(tree, roles_, false);
}

TreeSnapshot TreeInspector::evidence(const ProcessTree& tree) {
  TreeSnapshot snapshot = look(tree, true);
  snapshot.gpus = gpus_.gpus();
  return snapshot;
}

}  // namespace trainsitter

#include "observe/stop_signals.hpp"

#include "store/probe_files.hpp"

namespace trainsitter {

void StopSignals::note_trainers(const ProcessTree& tree, const ProcessRoles& roles, Time last_progress) {
  // As a job winds down, its roles pass to whatever is left. A step since the last look shows that it was whole then.
  if (last_progress > looked_ || families_.empty()) families_ = latest_;
  looked_ = steady_now();
  const auto parent_of = [&](pid_t pid) {
    const auto member = tree.members().find(pid);
    return member == tree.members().end() ? 0 : member->second.status.parent;
  };
  // A rank may take some more steps after another has died.
  std::erase_if(most_ranks_, [&](const auto& entry) { return !tree.members().contains(entry.first); });
  std::map<pid_t, int> ranks;
  for (const auto& [pid, rank] : roles.trainers) {
    int& most = most_ranks_[parent_of(pid)];
    if (rank) most = std::max(most, ++ranks[parent_of(pid)]);
  }
  latest_.clear();
  for (const auto& [pid, rank] : roles.trainers) {
    const auto family = std::ranges::count_if(
        tree.members(), [&, own = pid](const auto& entry) { return entry.second.status.parent == parent_of(own); });
    latest_[pid] = rank ? std::max(static_cast<int>(family), most_ranks_[parent_of(pid)]) : 0;
  }
}

std::optional<int> StopSignals::find(const Path& folder, pid_t main_process, Time since) const {
  std::map<pid_t, int> of_trainers;
  for (const CaughtSignal& signal : read_caught_signals(folder)) {
    if (signal.time < since) continue;
    if (signal.pid == main_process) return signal.number;
    const auto& families = families_.empty() ? latest_ : families_;
    const auto trainer = families.find(signal.pid);
    if (trainer != families.end() && signal.family >= trainer->second) of_trainers[signal.pid] = signal.number;
  }
  // A launcher signals all its ranks at once when another machine has failed.
  return of_trainers.size() == 1 ? std::optional{of_trainers.begin()->second} : std::nullopt;
}

}  // namespace trainsitter

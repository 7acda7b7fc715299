#include "control/tree_stopper.hpp"

#include <algorithm>
#include <csignal>

#include "base/contains.hpp"

namespace trainsitter {

const TreeStopper::Patience TreeStopper::firm{.before_kill = Seconds{5}, .lets_it_save = false};

bool TreeStopper::step(ProcessTree& tree, Time now) {
  TreeUsage usage = tree.refresh(now);
  if (usage.processes == 0) usage = tree.rescan(now);
  if (usage.processes == 0) return true;
  if (patience_.lets_it_save) extend_while_writing(usage);
  if (stage_ == Stage::waiting && now - wait_began_ >= patience_.before_term) enter(Stage::terminating, now);
  if (stage_ == Stage::terminating && now - wait_began_ >= patience_.before_kill) enter(Stage::killing, now);

  for (const auto& [pid, member] : tree.members()) {
    const ProcessId& id = member.status.id;
    if (stage_ == Stage::killing) {
      send_signal(id, SIGKILL);
    } else if (stage_ == Stage::terminating && !contains(terminated_, id)) {
      terminated_.push_back(id);
      send_signal(id, SIGTERM);
      if (member.status.is_stopped()) send_signal(id, SIGCONT);
    }
  }
  // A process that waits in the kernel for a dead disk or driver outlives SIGKILL.
  constexpr Seconds kill_patience{15};
  return stage_ == Stage::killing && now - stage_began_ >= kill_patience;
}

void TreeStopper::kill_now(Time now) {
  if (stage_ != Stage::killing) enter(Stage::killing, now);
}

void TreeStopper::extend_while_writing(const TreeUsage& usage) {
  constexpr std::uint64_t more_than_logging = 1 << 20;
  constexpr Seconds longest_save{300};
  if (!written_before_) written_before_ = usage.written_bytes;
  if (usage.written_bytes.value_or(0) < written_before_.value_or(0) + more_than_logging) return;
  written_before_ = usage.written_bytes;
  if (usage.time - stage_began_ < longest_save) wait_began_ = usage.time;
}

void TreeStopper::enter(Stage stage, Time now) {
  stage_ = stage;
  stage_began_ = wait_began_ = now;
}

}  // namespace trainsitter

#pragma once

#include <vector>

#include "host/process_tree.hpp"

namespace trainsitter {

// Ends a process tree in stages, without blocking: a wait, SIGTERM, a wait, SIGKILL, a wait. A tree that is busy
// writing, as it is when it saves a last checkpoint, gets longer before each signal.
class TreeStopper {
 public:
  static constexpr Seconds step_interval{0.05};

  struct Patience {
    Seconds before_term{0};
    Seconds before_kill{10};
    bool lets_it_save = true;
  };

  // For a job that is hung or broken, and has nothing worth saving.
  static const Patience firm;

  TreeStopper(Patience patience, Time now) : patience_{patience}, stage_began_{now}, wait_began_{now} {}

  // Returns whether it is done: the tree is gone, or what is left does not answer to SIGKILL.
  bool step(ProcessTree& tree, Time now);
  void kill_now(Time now);

 private:
  enum class Stage : std::uint8_t { waiting, terminating, killing };

  void extend_while_writing(const TreeUsage& usage);
  void enter(Stage stage, Time now);

  Patience patience_;
  Stage stage_ = Stage::waiting;
  Time stage_began_;
  Time wait_began_;
  std::optional<std::uint64_t> written_before_;
  std::vector<ProcessId> terminated_;
};

}  // namespace trainsitter

#pragma once

#include "cli/commands.hpp"

namespace trainsitter {

// The side of `--detach` that stays with the job.
class DetachedStart {
 public:
  explicit DetachedStart(Fd report) : report_{std::move(report)} {}

  // From here on nothing ties us to the caller, except a copy of its stderr for the case that the job cannot start.
  void let_go();
  void take_stderr_back();
  void announce(const Path& folder);

 private:
  Fd report_;
  Fd stderr_;
};

// Calls `start` in a process with a session of its own. In the calling process it returns once the job has started.
CommandResult detach(const std::function<CommandResult(DetachedStart&)>& start, const Settings& settings);

}  // namespace trainsitter

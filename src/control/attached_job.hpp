#pragma once

#include "control/run/messages.hpp"
#include "host/process_tree.hpp"

namespace trainsitter {

// A job that someone else started, and that `watch` may stop and start again.
class AttachedJob {
 public:
  // Refuses a job that has another supervisor, or that we are part of.
  static Result<AttachedJob> take_charge(const ProcessId& process);

  static void stop(ProcessTree tree, Haste haste);

  // The command is the user's, for a shell; the arguments are added as they are. Output is appended to `log`, if that
  // is a file. The job is in a session of its own, so it outlives us.
  Result<ProcessId> start_again(const std::string& command, const Restart& restart, const Path& log);
  // How it ended, which is known only once we have started it.
  std::optional<JobExit> reap();

 private:
  Fd claim_;
  VariableChanges gpu_variables_;
  std::optional<pid_t> child_;
};

}  // namespace trainsitter

#pragma once

#include <vector>

#include "control/run/signal_witness.hpp"
#include "host/signal_queue.hpp"
#include "host/spawn.hpp"

namespace trainsitter {

// Takes the signals that are meant for the job, so that it gets each exactly once.
class JobSignals {
 public:
  struct Received {
    int number;
    bool reached_group;
    bool was_ignored;  // When we were started, as in a shell script's background job.

    bool asks_to_stop() const {
      return !was_ignored && (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT);
    }
  };

  JobSignals();

  int fd() const { return queue_.fd(); }
  // Leaves out SIGCHLD, which only ends the wait.
  std::vector<Received> take();

  // The job starts with the signals as we found them.
  void restore_for(Launch& launch) const;

  static void pass_on(const Received& signal, const ProcessId& process);
  static void suspend_self();

 private:
  std::vector<int> ignored_before_;
  SignalQueue queue_;
  SignalWitness witness_;
};

}  // namespace trainsitter

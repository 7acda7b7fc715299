#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "control/run/messages.hpp"

namespace trainsitter {

struct FrontOptions {
  std::vector<std::string> command;
  Path folder;        // Empty if the run is not recorded.
  std::string brief;  // Handed to the watcher unread.
  Holdings holdings;
  bool quiet = false;
  Restart first;  // What the first attempt is given.
  int first_attempt = 1;
  bool has_probe = false;
  bool recovers = false;                   // A restart or a requeue may follow a failure.
  bool hands_warnings_to_watcher = false;  // SIGUSR1 and SIGUSR2, which would kill a launcher that has no handler.
  std::vector<std::string> added_words;    // For every attempt.
  std::function<void()> on_start;
};

// Launches the job and stands in for it: relays its output, passes on signals, and reaps its tree. It parses nothing,
// and touches no file, so that nothing can hold it up. Returns the exit status for `run`; the error is that the job
// did not start.
Result<int> run_front(const FrontOptions& options);

}  // namespace trainsitter

#pragma once

#include <set>

#include "model/failure.hpp"
#include "model/finding.hpp"

namespace trainsitter {

// Words for the command, once an attempt has failed of that cause.
struct RetryWords {
  Cause cause{};
  std::vector<std::string> words;
};

// What the owner has allowed.
struct RecoveryOptions {
  bool auto_restart = false;
  std::optional<std::int64_t> max_restarts;
  std::vector<std::string> resume_words;
  std::set<Cause> restart_on;
  std::vector<RetryWords> retry_words;  // Several for one cause are tried in turn.
  std::set<FindingKind> stop_on;
  bool requeue = false;
  std::optional<Seconds> save_every;
  Seconds grace{25};        // For a save at a SIGTERM.
  bool is_resumed = false;  // By `resume`, so it must not start over.

  bool may_stop_the_job() const { return auto_restart || is_resumed || !stop_on.empty(); }
};

struct PolicyOptions {
  RecoveryOptions recovery;
  bool watches_checkpoints = false;
  bool prunes = false;
  std::optional<double> prunes_at_percent;
  bool knows_command = true;       // Without it a job can be stopped, and not started again.
  bool finds_checkpoints = false;  // The owner has named no folder, and so has not said that the job resumes.
};

}  // namespace trainsitter

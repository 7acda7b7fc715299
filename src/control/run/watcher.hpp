#pragma once

#include "control/run/messages.hpp"
#include "control/supervisor.hpp"

namespace trainsitter {

// How to word things for the user. Each returns whole lines.
struct Wording {
  std::function<std::string(std::string_view)> remark;
  std::function<std::string(const Finding&)> finding;
  std::function<std::string(const Verdict&)> summary;
  // The run's page, from its folder. The function is told of each piece read, and says whether to go on.
  std::function<Result<std::string>(const ReadObserver&)> report;
  std::function<std::string(const std::optional<MirrorStatus>&)> upload;  // Empty if nothing is due.
};

struct WatcherOptions {
  Path folder;       // Empty if the run is not recorded.
  RunRecord record;  // As the run begins.
  SupervisorOptions supervisor;
  Resume first;                 // What the first attempt of this allocation was given.
  Path continued;               // The run before it, if there is one.
  std::optional<pid_t> script;  // It has started us, and is watched in place of the job, which only waits for it.
  Wording wording;
  bool quiet = false;
};

// Supervises a run for a front, which can do without it.
void run_watcher(const WatcherOptions& options, const JobStart& start);

}  // namespace trainsitter

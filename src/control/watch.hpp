#pragma once

#include "control/supervisor.hpp"

namespace trainsitter {

struct WatchOptions {
  Path path;
  bool is_run = false;  // The path is a run folder.
  std::optional<pid_t> pid;
  Seconds interval{0};
  std::optional<std::string> restart_command;
  Path runs_folder;  // A watch that may act keeps a run folder of its own there.
  SettingValues judging_settings;
  SupervisorOptions supervisor;
};

struct WatchReports {
  std::function<void(const Verdict&)> failure;
  std::function<void(const Verdict&)> status;
  std::function<void(const Verdict&)> end;
  // Told of each piece of the log's past as it is read, and then of none.
  std::function<void(std::optional<std::size_t> bytes)> catching_up;
};

// Follows a job that someone else started, until it is known to have ended or we are interrupted.
Result<Verdict> watch(const WatchOptions& options, const WatchReports& reports);

}  // namespace trainsitter

#pragma once

#include <optional>
#include <string>

namespace trainsitter {

struct LoginFacts {
  std::string control_groups;  // As in /proc/self/cgroup.
  std::string user;
  std::string kill_settings;  // logind's KillUserProcesses, KillOnlyUsers and KillExcludeUsers, as busctl prints them.
  bool lingers = false;
};

// Why systemd will end this process at logout although it has left its terminal, and what to do. Nothing if it will
// not.
std::optional<std::string> threat_of_logout(const LoginFacts& facts);
// The same of this process, and also for a Slurm allocation and a container's first process.
std::optional<std::string> threat_to_detached_run();

}  // namespace trainsitter

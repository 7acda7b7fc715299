#pragma once

#include "cli/options.hpp"
#include "model/job_control.hpp"

namespace trainsitter {

// What the watcher needs to know of a call of `run`.
struct RunBrief {
  Path folder;
  std::string name;
  std::vector<std::string> command;
  SettingValues values;
  Time started;
  Resume resume;
  Path continued;
  RunLaunch launch;
  bool is_resumed = false;
};

std::string encode(const RunBrief& brief);
RunBrief decode_run_brief(std::string_view bytes);

}  // namespace trainsitter

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "judge/checkup.hpp"
#include "notify/alerts/http.hpp"
#include "observe/machine_facts.hpp"
#include "present/checkup_report.hpp"

namespace trainsitter {

CommandResult doctor_command(const Invocation& invocation) {
  const Settings& settings = invocation.settings;
  std::vector<Path> folders{settings.dir.value_or(".")};
  if (settings.checkpoints.folder) folders.push_back(*settings.checkpoints.folder);
  const auto checks = judge_machine(gather_machine_facts(folders, settings.pick.lease_folder, can_send_requests()),
                                    settings.analysis.limits);
  print(settings.json ? checkup_json(checks) : checkup_text(checks, Style::for_descriptor(STDOUT_FILENO)));
  return static_cast<int>(status_of(checks));
}

}  // namespace trainsitter

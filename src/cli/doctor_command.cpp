#include <cmath>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "control/gpus/burn_in.hpp"
#include "control/gpus/idle_gpus.hpp"
#include "judge/checkup.hpp"
#include "judge/gpus/burn.hpp"
#include "notify/alerts/http.hpp"
#include "observe/machine_facts.hpp"
#include "present/burn_report.hpp"
#include "present/checkup_report.hpp"

namespace trainsitter {
namespace {

void draw_burn_progress(std::string_view stage, double share) {
  constexpr std::size_t width = 30;
  const std::string filled(static_cast<std::size_t>(std::lround(share * width)), '#');
  write_or_drop(STDERR_FILENO, fmt::format("\r[{:.<{}}] {}\x1b[K", filled, width, stage));
}

Result<BurnReport> burn(const MachineFacts& facts, const Settings& settings) {
  const GpuSurvey& survey = facts.survey;
  if (survey.trouble) return fail("there can be no burn-in: {}", *survey.trouble);
  const IdleGpus gpus = survey.gpus.empty() ? IdleGpus{} : lease_idle_gpus(survey, settings.pick.lease_folder, false);
  if (gpus.idle.empty() && !survey.gpus.empty())
    return fail("no GPU is idle for a burn-in{}", gpus.left_alone.empty() ? "" : ": " + join(gpus.left_alone, "; "));
  const bool is_on_terminal = ::isatty(STDERR_FILENO) == 1;
  auto report = burn_in(survey, gpus.idle, *settings.burn, [&](std::string_view stage, double share) {
    if (is_on_terminal) draw_burn_progress(stage, share);
  });
  if (is_on_terminal) write_or_drop(STDERR_FILENO, "\r\x1b[K");
  if (!report) return report;
  std::ranges::copy(gpus.left_alone, std::back_inserter(report->remarks));
  // One that a container hides is not ours to judge.
  std::ranges::copy_if(gpus.unreachable, std::back_inserter(report->unreachable),
                       [](const Gpu& gpu) { return gpu.state != GpuState::no_access; });
  if (survey.gpus.empty()) report->remarks.emplace_back("There is no GPU, so this ran on the CPU, with gloo");
  judge_burn(*report);
  return report;
}

}  // namespace

CommandResult doctor_command(const Invocation& invocation) {
  const Settings& settings = invocation.settings;
  std::vector<Path> folders{settings.dir.value_or(".")};
  if (settings.checkpoints.folder) folders.push_back(*settings.checkpoints.folder);
  const MachineFacts facts =
      gather_machine_facts(folders, settings.pick.lease_folder, can_send_requests(), print_remark);
  const auto checks = judge_machine(facts, settings.analysis.limits);
  const Style style = Style::for_descriptor(STDOUT_FILENO);
  if (!settings.json) print(checkup_text(checks, style));
  Json json = checkup_json(checks);
  Status status = status_of(checks);
  if (settings.burn) {
    const auto report = burn(facts, settings);
    if (!report) return std::unexpected(report.error());
    status = std::max(status, worst_status(report->findings));
    json.update({{"status", name_of(status)}, {"burn", burn_json(*report)}});
    if (!settings.json) print(burn_text(*report, style));
  }
  if (settings.json) print(to_text(json) + "\n");
  return static_cast<int>(status);
}

}  // namespace trainsitter

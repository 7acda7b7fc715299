#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/progress_meter.hpp"
#include "cli/run_lookup.hpp"
#include "judge/why/compare.hpp"
#include "judge/why/diagnose.hpp"
#include "present/diagnosis_report.hpp"
#include "query/observations.hpp"

namespace trainsitter {
namespace {

Result<Observations> observe_run(const Path& folder) {
  auto run = observe_stored_run(folder);
  if (!run || !lacks_fresh_stacks(*run)) return run;
  if (::isatty(STDERR_FILENO) == 1) print_remark("sampling the job's stacks for some seconds");
  sample_stacks_of(folder, *run);
  return observe_stored_run(folder);
}

Result<Observations> observe(const std::optional<Path>& path, const Settings& settings) {
  if (const auto run = path ? run_folder_at(*path) : std::nullopt) return observe_run(*run);
  if (settings.pid) {
    if (::isatty(STDERR_FILENO) == 1) print_remark(fmt::format("sampling process {} for some seconds", *settings.pid));
    return observe_process(*settings.pid, path, settings.analysis);
  }
  ProgressMeter meter{"reading", 0};
  return observe_log(*path, settings.analysis, meter.observer());
}

CommandResult compare(const Invocation& invocation, const Style& style) {
  std::array<Observations, 2> runs;
  std::array<Diagnosis, 2> diagnoses;
  for (std::size_t at = 0; at < runs.size(); ++at) {
    auto run = observe(invocation.arguments[at], invocation.settings);
    if (!run) return std::unexpected(run.error());
    runs[at] = std::move(*run);
    diagnoses[at] = diagnose(runs[at]);
  }
  const Comparison comparison = compare_runs(runs, diagnoses);
  print(invocation.settings.json ? comparison_json(runs, diagnoses, comparison)
                                 : comparison_text(runs, diagnoses, comparison, style));
  return static_cast<int>(diagnoses[comparison.slower].status());
}

}  // namespace

CommandResult why_command(const Invocation& invocation) {
  const std::vector<std::string>& paths = invocation.arguments;
  const Settings& settings = invocation.settings;
  if (paths.size() == 2 && settings.pid) return fail("--pid goes with one log at most");
  const Style style = Style::for_descriptor(STDOUT_FILENO);
  if (paths.size() == 2) return compare(invocation, style);
  const auto run = observe(paths.empty() ? std::nullopt : std::optional<Path>{paths[0]}, settings);
  if (!run) return std::unexpected(run.error());
  const Diagnosis diagnosis = diagnose(*run);
  print(settings.json ? diagnosis_json(*run, diagnosis) : diagnosis_text(*run, diagnosis, style));
  return static_cast<int>(diagnosis.status());
}

}  // namespace trainsitter

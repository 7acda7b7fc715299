#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/options.hpp"
#include "cli/progress_meter.hpp"
#include "cli/run_lookup.hpp"
#include "control/watch.hpp"
#include "present/prometheus.hpp"
#include "present/verdict_json.hpp"
#include "present/verdict_text.hpp"

namespace trainsitter {
namespace {

WatchReports reports_for(const Settings& settings) {
  if (settings.json) {
    return {.failure = [](const Verdict& verdict) { print(verdict_json(verdict)); },
            .status = [](const Verdict& verdict) { print(verdict_json(verdict)); },
            .end = [](const Verdict& verdict) { print(verdict_json(verdict)); }};
  }
  const Style style = Style::for_descriptor(STDOUT_FILENO);
  return {.failure = [style](const Verdict& verdict) { print(failure_text(*verdict.failure, style)); },
          .status = [style](const Verdict& verdict) { print(status_text(verdict, wall_now(), style)); },
          .end = [style](const Verdict& verdict) { print(summary_text(verdict, style)); }};
}

NotifierOptions notifier_for(const Settings& settings, const Path& path) {
  return {
      .run_name = path,
      .alerts = settings.alerts,
      .listen = settings.listen,
      .show_finding = [json = settings.json, style = Style::for_descriptor(STDOUT_FILENO)](
                          const Finding& finding) { print(json ? finding_json(finding) : news_text(finding, style)); },
      .show_remark = print_remark,
      .metrics_page = [name = name_for_metrics(path)](
                          const Verdict& verdict) { return prometheus_text(name, verdict, steady_now()); }};
}

}  // namespace

CommandResult watch_command(const Invocation& invocation) {
  if (invocation.settings.check_once) return check_command(invocation);
  const Path path = invocation.arguments.at(0);
  const auto run = run_folder_at(path);
  const auto settings = run ? settings_for_run(*run, invocation.values) : invocation.settings;
  if (!settings) return std::unexpected(settings.error());

  if (settings->recovery.may_stop_the_job() && !settings->pid) return fail("--auto-restart and --stop-on need --pid");

  std::optional<ProgressMeter> meter{std::in_place, "reading", 0};
  WatchReports reports = reports_for(*settings);
  reports.catching_up = [&](std::optional<std::size_t> bytes) { bytes ? meter->add(*bytes) : meter.reset(); };
  const auto verdict = watch(
      {.path = run.value_or(path),
       .is_run = run.has_value(),
       .pid = settings->pid,
       .interval = settings->interval,
       .restart_command = settings->restart_command,
       .runs_folder = settings->runs_folder(),
       .judging_settings = judging_values(invocation.values),
       .supervisor = {.observer = {.sources = {.analysis = settings->analysis}, .checkpoints = settings->checkpoints},
                      .recovery = settings->recovery,
                      .notifier = notifier_for(*settings, run.value_or(path))}},
      reports);
  if (!verdict) return std::unexpected(verdict.error());
  return static_cast<int>(verdict->status());
}

}  // namespace trainsitter

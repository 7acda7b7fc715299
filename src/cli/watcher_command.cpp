#include "base/secrets.hpp"
#include "cli/commands.hpp"
#include "cli/run_brief.hpp"
#include "control/run/watcher.hpp"
#include "control/run/watcher_link.hpp"
#include "present/mirror_progress.hpp"
#include "present/prometheus.hpp"
#include "present/verdict_text.hpp"
#include "scheduler/scontrol.hpp"

namespace trainsitter {

CommandResult watcher_command() {
  const auto brief = read_brief();
  if (!brief) return std::unexpected(brief.error());
  const auto [folder, name, command, values, started, resume, continued, launch, is_resumed] =
      decode_run_brief(brief->settings);
  auto settings = settings_from(values);
  if (!settings) return std::unexpected(settings.error());
  settings->recovery.is_resumed = is_resumed;

  const Style style = Style::for_descriptor(STDERR_FILENO);
  std::error_code ignored;
  const std::string run_name = folder.empty() ? name : folder.filename().native();
  CheckpointOptions checkpoints = settings->checkpoints;
  checkpoints.finds_folder = true;
  const WatcherOptions options{
      .folder = folder,
      .record = {.name = name,
                 .command = command,
                 .directory = std::filesystem::current_path(ignored),
                 .settings = judging_values(values),
                 .reads_metrics = settings->metrics.has_value(),
                 .watches_checkpoints = true,
                 .started = started,
                 .slurm = own_slurm_identity(),
                 .launch = launch},
      .supervisor = {.observer = {.sources = {settings->analysis, settings->metrics, true, settings->profile,
                                              settings->profile_schedule},
                                  .folder = folder,
                                  .disk = folder.empty() ? "." : folder,
                                  .checkpoints = checkpoints,
                                  .owner = {.runs_folder = settings->runs_folder(),
                                            .started = started,
                                            .command = command,
                                            .keeps_spare = settings->recovery.auto_restart,
                                            .may_have_saved = !continued.empty() || brief->start.earlier_watchers > 0 ||
                                                              brief->start.attempt > 1,
                                            .is_mirrored = settings->mirror.has_value()},
                                  .sees_start = brief->start.earlier_watchers == 0 && brief->start.attempt == 1 &&
                                                !settings->pid},
                     .recovery = settings->recovery,
                     .notifier = {.run_name = run_name,
                                  .alerts = settings->alerts,
                                  .listen = settings->listen,
                                  .metrics_page =
                                      [run_name](const Verdict& verdict) {
                                        return prometheus_text(run_name, verdict, steady_now());
                                      }},
                     .pick = settings->pick,
                     .mirror = settings->mirror},
      .first = resume,
      .continued = continued,
      .script = settings->pid,
      .wording = {
          .remark = [style](std::string_view text) { return as_remark(printable(mask_secrets(text), 2000), style); },
          .finding = [style](const Finding& finding) { return as_remark(news_text(finding, style), style); },
          .summary = [style](const Verdict& verdict) { return as_remark(summary_text(verdict, style), style); },
          .report = [of_run = Invocation{{folder}, values, *settings}](
                        const ReadObserver& observer) { return report_of(of_run, observer); },
          .upload = [progress = MirrorProgress{::isatty(STDERR_FILENO) == 1}](
                        const auto& status) mutable { return progress.next(status, steady_now()); }},
      .quiet = settings->quiet};
  run_watcher(options, brief->start);
  return 0;
}

}  // namespace trainsitter

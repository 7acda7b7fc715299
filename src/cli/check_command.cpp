#include "checkpoint/choice.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/progress_meter.hpp"
#include "cli/run_lookup.hpp"
#include "control/cleanup.hpp"
#include "host/machine.hpp"
#include "judge/checkpoints.hpp"
#include "observe/log_set.hpp"
#include "policy/policy.hpp"
#include "present/verdict_json.hpp"
#include "present/verdict_text.hpp"
#include "query/flight_records.hpp"
#include "query/stored_run.hpp"

namespace trainsitter {
namespace {

std::vector<Onset> troubles_in(const Verdict& verdict) {
  const std::int64_t reached = verdict.progress.position.value_or(Position{}).index;
  std::vector<Onset> troubles;
  for (const Finding& finding : verdict.findings) {
    if (!finding.cleared && finding.severity != Severity::info && is_about_numbers(finding))
      troubles.push_back({finding.step.value_or(reached), finding.time.value_or(Time{}), reached});
  }
  return troubles;
}

void add_checkpoints(Verdict& verdict, const CheckpointOptions& options) {
  CheckpointIndex index{*options.folder, {.min_bytes = options.min_bytes}};
  std::optional<std::string> trouble;
  if (const auto scanned = index.scan_and_settle(); !scanned && scanned.error().number != ENOENT)
    trouble = printable(scanned.error().message);
  std::vector<Note> notes;
  const CheckpointSample sample = [&] {
    ProgressMeter meter{"verifying", 0};
    const Inspection inspection{.on_read = meter.observer()};
    const auto look = [&] {
      const auto chosen = choose_checkpoint(index, inspection);
      return CheckpointSample{survey_of(index, chosen, SIZE_MAX), disk_space(index.path())};
    };
    if (!options.auto_cleanup || !needs_pruning(look(), options.cleanup_percent)) return look();
    notes = clean_up(index, {options.rules, troubles_in(verdict), [] { return true; }}, inspection);
    std::ignore = index.scan();
    return look();
  }();
  FindingBook book;
  CheckpointDetector{book}.judge(sample.survey, {verdict.progress, sample.disk, options.pruned_to(), false});
  std::erase_if(verdict.findings,
                [](const Finding& finding) { return finding.kind == FindingKind::checkpoint && !finding.cleared; });
  add_findings(verdict, book.all());
  verdict.checkpoints = sample.survey;
  for (const Note& note : notes) verdict.remarks.push_back(note.message);
  if (trouble) verdict.remarks.push_back(*trouble);
}

Result<Verdict> check_run(const Path& folder, const Invocation& invocation) {
  const auto settings = settings_for_run(folder, invocation.values);
  if (!settings) return std::unexpected(settings.error());
  ProgressMeter meter{"reading", 0};
  StoredRun run{folder, settings->analysis};
  if (const auto read = run.read(meter.observer()); !read) return std::unexpected(read.error());
  return run.verdict();
}

Result<Verdict> check_logs(const Path& path, const Settings& settings) {
  LogSet logs{path, settings.analysis};
  ProgressMeter meter{"reading", logs.present_bytes()};
  if (const auto read = logs.read_all(meter.observer()); !read) return std::unexpected(read.error());
  Verdict verdict = logs.verdict_at(wall_now());
  if (is_folder(path)) add_flight_records(verdict, path, logs.lead().modified());
  return verdict;
}

}  // namespace

Result<Verdict> verdict_on(const Invocation& invocation) {
  const Path path = invocation.arguments.at(0);
  const auto run = run_folder_at(path);
  return run ? check_run(*run, invocation) : check_logs(path, invocation.settings);
}

CommandResult check_command(const Invocation& invocation) {
  const Path path = invocation.arguments.at(0);
  auto verdict = verdict_on(invocation);
  if (!verdict) return std::unexpected(verdict.error());
  if (invocation.settings.checkpoints.folder) add_checkpoints(*verdict, invocation.settings.checkpoints);
  print(invocation.settings.json ? verdict_json(*verdict)
                                 : verdict_text(*verdict, run_folder_at(path).value_or(path).native(),
                                                Style::for_descriptor(STDOUT_FILENO)));
  return static_cast<int>(verdict->status());
}

}  // namespace trainsitter

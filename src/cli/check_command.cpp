#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/progress_meter.hpp"
#include "cli/run_lookup.hpp"
#include "control/cleanup.hpp"
#include "judge/checkpoints.hpp"
#include "observe/log_set.hpp"
#include "policy/policy.hpp"
#include "present/verdict_json.hpp"
#include "present/verdict_text.hpp"
#include "query/stored_run.hpp"

namespace trainsitter {
namespace {

void add_checkpoints(Verdict& verdict, const CheckpointOptions& options) {
  Shelf shelf{*options.folder, {.min_bytes = options.min_bytes}};
  std::ignore = shelf.scan_and_settle();
  std::vector<Note> notes;
  const auto [sample, trouble] = [&] {
    ProgressMeter meter{"verifying", 0};
    const Inspection inspection{.on_read = meter.observer()};
    CheckpointLook look = look_at_checkpoints(shelf, inspection, Time::max());
    if (options.auto_cleanup && needs_pruning(look.sample, options.cleanup_percent))
      notes = clean_up(shelf, options.rules, inspection);
    return notes.empty() ? look : look_at_checkpoints(shelf, inspection, Time::max());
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
  return logs.verdict_at(wall_now());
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

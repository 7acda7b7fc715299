#include "present/verdict_text.hpp"

#include <cmath>

#include "base/secrets.hpp"
#include "base/units.hpp"
#include "present/gpu_report.hpp"
#include "present/node_report.hpp"
#include "present/table.hpp"

namespace trainsitter {
namespace {

constexpr std::size_t most_findings_shown = 12;

std::string gpus_text(const Verdict& verdict, bool is_live, const Style& style) {
  std::string text = detail("nodes", nodes_summary(verdict.nodes), style);
  if (is_live) {
    for (const Gpu& gpu : verdict.gpus) text += detail("gpu " + gpu.id(), describe(gpu), style);
  } else if (!verdict.gpus.empty()) {
    text += detail("ran on", fmt::format("{} ({})", gpus_label(verdict.gpus), verdict.gpus[0].name), style);
  }
  return verdict.energy ? text + detail("energy", energy_text(*verdict.energy), style) : text;
}

std::string position_text(const Progress& progress) {
  const Position& position = *progress.position;
  std::string text = describe(position);
  if (position.is_step && position.total_steps) text += " of " + with_commas(*position.total_steps);
  if (position.is_step && position.epoch) text += ", epoch " + format_number(*position.epoch);
  const bool epochs_give_total = position.epoch && position.total_epochs && !(position.is_step && position.total_steps);
  if (epochs_give_total) text += " of " + format_number(*position.total_epochs);
  if (const auto percent = progress.percent()) text += fmt::format(" ({:.0f}%)", std::floor(*percent));
  return text;
}

std::string goal_text(const Progress& progress) {
  if (!progress.goal) return "";
  const Goal& goal = *progress.goal;
  const std::string ends = fmt::format("{} last, {} first", format_number(goal.last), format_number(goal.first));
  if (!goal.best) return fmt::format("{}: {}; add :min or :max to --goal to get its best", goal.name, ends);
  return fmt::format("{}: {} best{}, {}", goal.name, format_number(*goal.best),
                     goal.best_at ? " at " + describe(*goal.best_at) : "", ends);
}

std::string loss_text(const Progress& progress) {
  if (!progress.loss) return "";
  std::string text = format_number(*progress.loss) + " last";
  if (progress.best_loss)
    text += ", " + format_number(*progress.best_loss) + (progress.best_is_mean ? " best mean" : " best");
  text += ", " + format_number(*progress.first_loss) + " first";
  return progress.grad_norm ? text + "; gradient norm " + format_number(*progress.grad_norm) : text;
}

std::string headline(const Finding& finding, const Style& style) {
  return fmt::format("{} {}: {}", style.of(finding.severity, name_of(finding.severity)),
                     style.bold(name_of(finding.kind)), mask_secrets(finding.message));
}

// The worst, in the order in which they came.
template <typename Word>
std::string worst_findings(const std::vector<Finding>& findings, std::size_t most, Word word) {
  std::vector<const Finding*> shown;
  shown.reserve(findings.size());
  for (const Finding& finding : findings) shown.push_back(&finding);
  std::ranges::stable_sort(shown, std::greater{}, [](const Finding* f) { return std::pair{f->severity, !f->cleared}; });
  shown.resize(std::min(shown.size(), most));
  std::ranges::sort(shown);
  std::string text;
  for (const Finding* finding : shown) text += word(*finding);
  if (shown.size() < findings.size())
    text += fmt::format("... and {} more, which `check --json` lists\n", findings.size() - shown.size());
  return text;
}

std::string remarks_text(const Verdict& verdict, const Style& style) {
  std::string text;
  for (const std::string& remark : verdict.remarks) text += detail("note", mask_secrets(remark), style);
  return text;
}

std::string setup_text(const Verdict& verdict, const Style& style) {
  std::vector<std::string> parts;
  if (const auto& git = verdict.setup.git)
    parts.push_back(fmt::format("commit {}{}", git->commit.substr(0, 10), git->is_dirty ? " with changes" : ""));
  for (const auto& [name, version] : verdict.setup.versions) parts.push_back(fmt::format("{} {}", name, version));
  return detail("ran with", join(parts, ", "), style);
}

std::string trials_text(const Verdict& verdict, const Style& style) {
  if (verdict.trials.empty()) return "";
  return detail("trials", fmt::format("{}, which `trainsitter compare` shows apart", verdict.trials.size()), style);
}

}  // namespace

std::string progress_text(const Progress& progress) {
  if (!progress.position) return "";
  std::string text = position_text(progress);
  if (progress.step_time) {
    text +=
        fmt::format(", {} a {}", format_duration(*progress.step_time), progress.position->is_step ? "step" : "reading");
  }
  if (progress.finished) return text + ", done";
  return progress.eta ? text + ", ETA " + format_duration(*progress.eta) : text;
}

std::string saved_text(const std::optional<CheckpointSurvey>& survey) {
  if (!survey) return "";
  if (survey->count == 0) return "no checkpoint in " + printable(survey->folder);
  const CheckpointReport* const good = survey->newest_good();
  return fmt::format("{}, {}; {}", counted(survey->count, "checkpoint"), format_bytes(survey->bytes),
                     good != nullptr ? "the newest good one is " + printable(good->path) : "none is good yet");
}

std::string account_text(const std::optional<RunSummary>& run) {
  if (!run || !run->account) return "";
  const TimeAccount& account = *run->account;
  const auto part = [](Seconds time, const char* name) {
    return time < Seconds{0.05} ? "" : fmt::format(", {} {}", format_duration(time), name);
  };
  return fmt::format("{:.0f}% productive ({}){}{}{}{}", 100 * account.productive_share(),
                     format_duration(account.productive), part(account.startup, "start-up"),
                     part(account.stalled, "stalled"), part(account.repeated, "repeated steps"),
                     part(account.queued, "queued besides"));
}

std::string outcome_text(const RunSummary& run) {
  std::string text{name_of(run.state)};
  if (run.duration) {
    text += run.state == RunState::running ? " for " : (run.state == RunState::finished ? " in " : " after ");
    text += format_duration(*run.duration);
  }
  if (run.exit_status) text += fmt::format(", exit status {}", *run.exit_status);
  return run.attempts > 1 ? text + ", " + counted(run.attempts, "attempt") : text;
}

std::string finding_text(const Finding& finding, const Style& style) {
  const Finding masked = with_secrets_masked(finding);
  return headline(finding, style) + "\n" + detail("evidence", masked.evidence, style) +
         (masked.cleared ? detail("cleared", *masked.cleared, style) : "") + detail("advice", masked.advice, style);
}

std::string news_text(const Finding& finding, const Style& style) {
  if (!finding.cleared || !finding.told_before) return finding_text(finding, style);
  return fmt::format("{} {}: {}\n", style.of(Status::ok, "cleared"), style.bold(name_of(finding.kind)),
                     mask_secrets(*finding.cleared));
}

std::string failure_text(const Failure& failure, const Style& style) {
  const Failure masked = with_secrets_masked(failure);
  const std::string rank = origin_of(failure).empty() ? "" : " on " + origin_of(failure);
  const char* const restart =
      failure.cause == Cause::unknown ? "may help" : (failure.restart_helps ? "can help" : "will not help");
  return fmt::format("{} {}{}: {}\n", style.of(Severity::critical, "cause"), style.bold(cause_label(failure)), rank,
                     masked.message) +
         detail("evidence", masked.evidence, style) + detail("restart", restart, style) +
         detail("advice", masked.advice, style);
}

std::string verdict_text(const Verdict& verdict, std::string_view subject, const Style& style) {
  const Progress& progress = verdict.progress;
  std::string text = fmt::format("{}: {}\n", style.of(verdict.status(), name_of(verdict.status())), printable(subject));
  if (verdict.run)
    text += detail("run", outcome_text(*verdict.run), style) + detail("time", account_text(verdict.run), style);
  text += detail("goal", goal_text(progress), style) + detail("progress", progress_text(progress), style) +
          detail("loss", loss_text(progress), style);
  if (progress.loss_points > 0) {
    const std::string rewinds =
        progress.rewinds > 0 ? "; resumed or launched again " + counted(progress.rewinds, "time") : "";
    const std::string source =
        verdict.sources.empty() || verdict.sources[0] == subject ? "" : " in " + verdict.sources[0];
    text += detail("read",
                   fmt::format("{} of the field \"{}\"{}{}", counted(progress.loss_points, "reading"),
                               progress.loss_choice.field, source, rewinds),
                   style);
  }
  text += trials_text(verdict, style) + detail("saved", saved_text(verdict.checkpoints), style) +
          setup_text(verdict, style);
  text += gpus_text(verdict, verdict.run && verdict.run->state == RunState::running, style);
  if (verdict.sources.size() > 1)
    text += detail("also", printable(join(std::span{verdict.sources}.subspan(1), ", ")), style);
  text += remarks_text(verdict, style);
  if (verdict.failure) text += "\n" + failure_text(*verdict.failure, style);
  return text + worst_findings(verdict.findings, most_findings_shown,
                               [&](const Finding& f) { return "\n" + finding_text(f, style); });
}

std::string status_text(const Verdict& verdict, Time now, const Style& style) {
  const Progress& progress = verdict.progress;
  std::string text =
      fmt::format("{} {}: {}\n", style.dim(format_clock(now)), style.of(verdict.status(), name_of(verdict.status())),
                  progress.position ? progress_text(progress) : "no reading yet");
  text += detail("goal", goal_text(progress), style) + detail("loss", loss_text(progress), style);
  if (const auto& load = verdict.load) {
    const auto rate = [](const char* verb, std::optional<double> bytes) {
      return bytes ? fmt::format(", {} {}/s", verb, format_bytes(*bytes)) : "";
    };
    text += detail(
        "job",
        fmt::format("{} {}, {:.1f} CPUs, {} of memory{}{}", load->processes,
                    load->processes == 1 ? "process" : "processes", load->cpu_cores, format_bytes(load->resident_bytes),
                    rate("reads", load->read_bytes_per_second), rate("writes", load->written_bytes_per_second)),
        style);
  }
  text += gpus_text(verdict, true, style);
  if (const auto& disk = verdict.disk) {
    text += detail(
        "disk", fmt::format("{:.0f}% used, {} free", disk->used_percent(), format_bytes(disk->available_bytes)), style);
  }
  text += detail("saved", saved_text(verdict.checkpoints), style);
  for (const Finding& finding : verdict.findings) {
    if (!finding.cleared && finding.severity != Severity::info) text += detail("open", headline(finding, style), style);
  }
  return text + remarks_text(verdict, style);
}

std::string summary_text(const Verdict& verdict, const Style& style) {
  const Status status = verdict.status() == Status::unknown ? Status::ok : verdict.status();
  std::string text = style.of(status, verdict.run ? outcome_text(*verdict.run) : "the job has ended") + "\n";
  text += detail("goal", goal_text(verdict.progress), style);
  text +=
      detail("progress", progress_text(verdict.progress), style) + detail("loss", loss_text(verdict.progress), style);
  text += trials_text(verdict, style) + detail("saved", saved_text(verdict.checkpoints), style);
  text += detail("time", account_text(verdict.run), style) + gpus_text(verdict, false, style);
  if (verdict.parameters) text += detail("model", counted(*verdict.parameters, "trained parameter"), style);
  if (const auto& slow = verdict.bottleneck)
    text += detail("slow", slow->message, style) + detail("change", slow->advice, style);
  if (verdict.findings.empty() && verdict.progress.position) text += detail("findings", "none", style);
  text += worst_findings(verdict.findings, most_findings_shown / 2, [&](const Finding& finding) {
    return detail("finding", headline(finding, style) + (finding.cleared ? " (cleared)" : ""), style);
  });
  if (!verdict.failure) text += remarks_text(verdict, style);
  if (verdict.run) text += detail("folder", verdict.run->folder, style);
  return verdict.failure ? text + failure_text(*verdict.failure, style) : text;
}

std::string as_remark(std::string_view lines, const Style& style) {
  std::string text;
  for (const std::string_view line : split(lines, '\n')) {
    if (!line.empty()) text += fmt::format("{} {}\n", style.dim("trainsitter:"), mask_secrets(line));
  }
  return text;
}

}  // namespace trainsitter

#include "present/wait_report.hpp"

#include "base/secrets.hpp"
#include "base/units.hpp"
#include "model/json.hpp"
#include "present/table.hpp"
#include "present/verdict_text.hpp"

namespace trainsitter {
namespace {

constexpr std::size_t most_verdict_bytes = 1900;

template <typename Report>
Report shortened(Report report, std::size_t limit) {
  report = with_secrets_masked(std::move(report));
  for (std::string* text : {&report.message, &report.evidence, &report.advice}) *text = printable(*text, limit);
  return report;
}

Json trouble_json(const AwaitedRun& run, std::size_t limit) {
  const auto words = [&](const auto& whole) {
    const auto report = shortened(whole, limit);
    return Json{{"message", report.message}, {"evidence", report.evidence}, {"advice", report.advice}};
  };
  Json json{{"finding", nullptr}, {"failure", nullptr}, {"checkpoint", nullptr}};
  if (run.finding) {
    json["finding"] = {{"kind", name_of(run.finding->kind)}, {"severity", name_of(run.finding->severity)}};
    json["finding"].update(words(*run.finding));
  }
  if (const auto& failure = run.verdict.failure) {
    json["failure"] = {{"cause", name_of(failure->cause)}, {"rank", json_of(failure->rank)}};
    json["failure"].update(words(*failure));
  }
  if (run.saved) json["checkpoint"] = run.saved->path;
  return json;
}

}  // namespace

std::string wait_text(WaitEvent event, std::span<const AwaitedRun> runs, const Style& style) {
  const AwaitedRun& first = runs[0];
  std::string trouble = first.saved ? detail("saved", printable(first.saved->path), style) : "";
  if (first.verdict.failure) {
    trouble += failure_text(shortened(*first.verdict.failure, 250), style);
  } else if (first.finding) {
    trouble += finding_text(shortened(*first.finding, 250), style);
  }
  std::string text = event == WaitEvent::timeout ? "The time is up.\n" : "";
  for (std::size_t at = 0; at < runs.size(); ++at) {
    const Verdict& verdict = runs[at].verdict;
    const auto& goal = verdict.progress.goal;
    std::string line = fmt::format("{}: {}", printable(verdict.run->folder, 200), outcome_text(*verdict.run));
    if (verdict.progress.position) line += ", at " + describe(*verdict.progress.position);
    if (goal) line += fmt::format(", {} {}", printable(goal->name, 60), format_number(goal->best.value_or(goal->last)));
    if (at > 0 && text.size() + line.size() > most_verdict_bytes)
      return text + fmt::format("and {} more\n", runs.size() - at);
    text += line + "\n" + (at == 0 ? trouble : "");
  }
  return text;
}

std::string wait_json(WaitEvent event, int exit_status, std::span<const AwaitedRun> runs) {
  Json json{{"event", name_of(event)}, {"exit_status", exit_status}, {"count", runs.size()}};
  std::size_t limit = 200;
  while (limit > 10 && to_text(trouble_json(runs[0], limit)).size() > most_verdict_bytes * 2 / 3) limit /= 2;
  json.update(trouble_json(runs[0], limit));
  json["runs"] = Json::array();
  for (const AwaitedRun& run : runs) {
    const Progress& progress = run.verdict.progress;
    const Json entry{{"folder", run.verdict.run->folder},
                     {"state", name_of(run.verdict.run->state)},
                     {"exit_status", json_of(run.verdict.run->exit_status)},
                     {"step", json_of(progress.position ? progress.position->step() : std::nullopt)},
                     {"loss", json_of(progress.loss)}};
    if (!json["runs"].empty() && to_text(json).size() + to_text(entry).size() > most_verdict_bytes) break;
    json["runs"].push_back(entry);
  }
  return to_text(json) + "\n";
}

}  // namespace trainsitter

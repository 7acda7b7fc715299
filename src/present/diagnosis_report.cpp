#include "present/diagnosis_report.hpp"

#include "base/units.hpp"
#include "model/diagnosis_json.hpp"
#include "model/json_fields.hpp"
#include "present/node_report.hpp"
#include "present/table.hpp"

namespace trainsitter {
namespace {

constexpr double same_pace_within = 1.1;

// In seconds even when long, since paces and silences are compared by eye.
std::string seconds_text(Seconds time) {
  return time < Seconds{10} || time >= Seconds{1000} ? format_duration(time) : fmt::format("{:.3g} s", time.count());
}

bool counts_steps(const Observations& run) { return run.progress.position && run.progress.position->is_step; }

std::string pace_text(const Observations& run, const Diagnosis& diagnosis) {
  return diagnosis.step_time
             ? fmt::format("{} a {}", seconds_text(*diagnosis.step_time), counts_steps(run) ? "step" : "reading")
             : "";
}

std::string use_text(const Moment& usual) {
  using enum Gauge;
  if (!usual[cpu_cores]) return "";
  std::string text = fmt::format("{:.1f} CPUs, {} of memory", *usual[cpu_cores],
                                 format_bytes(usual[private_memory_bytes].value_or(0)));
  if (usual[loader_workers] >= 0.5) text += ", " + counted(std::llround(*usual[loader_workers]), "loader worker");
  if (usual[gpu_busy_percent]) text += fmt::format(", GPUs {:.0f}% busy", *usual[gpu_busy_percent]);
  return text + ", over " + format_duration(usual.duration);
}

std::string startup_text(const StartupTimes& startup) {
  if (!startup.total) return describe(startup.phases);
  return fmt::format("{} to the first step{}{}", format_duration(*startup.total), startup.phases.empty() ? "" : ": ",
                     describe(startup.phases));
}

std::string gaps_text(const Observations& run, const Style& style) {
  constexpr std::size_t most = 3;
  const std::vector<Gap>& gaps = run.timing.gaps;
  // Many of about one length are only the time between readings.
  const Seconds routine = gaps.size() > most + 1 ? 1.5 * gaps.back().length : Seconds{0};
  std::string text;
  for (const Gap& gap : std::span{gaps}.first(std::min(most, gaps.size()))) {
    if (gap.length < std::max({Seconds{5}, gaps[0].length / 10, routine})) break;
    text += detail("silence", seconds_text(gap.length), style) +
            detail("  from", gap.before.empty() ? "the start" : gap.before, style) +
            detail("  until", gap.after, style);
  }
  return text;
}

Json gauges_json(const Moment& moment) {
  Json gauges = Json::object();
  for (std::size_t at = 0; at < gauge_count; ++at)
    gauges[std::string{name_of(static_cast<Gauge>(at))}] = json_of(moment.gauges[at]);
  return gauges;
}

std::string node_table(const Diagnosis& diagnosis, const Style& style) {
  constexpr std::size_t most = 8;
  std::vector<Row> rows = node_rows(diagnosis.nodes, {}, {});
  if (rows.size() > most + 2) {
    rows[most + 1] = {fmt::format("... and {} more", rows.size() - most - 1)};
    rows.resize(most + 2);
  }
  return table_text(rows, "<>>>><", style);
}

Json profile_json(const std::optional<StepProfile>& profile) {
  Json lines = Json::array();
  Json phases;
  if (!profile) return {{"hot_lines", lines}, {"step_phases", phases}, {"samples", 0}};
  for (const auto& [place, share, phase, calls, is_in_worker] : profile->hot_lines) {
    lines.push_back({{"file", place.file},
                     {"line", place.line},
                     {"function", bare_name(place.function)},
                     {"share", json_of(share)},
                     {"phase", name_of(phase)},
                     {"calls", calls.empty() ? Json{} : Json(calls)},
                     {"in_worker", is_in_worker}});
  }
  for (std::size_t at = 0; at < profile->phases.size(); ++at)
    phases[std::string{name_of(static_cast<StepPhase>(at))}] = json_of(profile->phases[at]);
  return {{"hot_lines", lines}, {"step_phases", phases}, {"samples", profile->samples}};
}

std::string profile_text(const std::optional<StepProfile>& profile, const Style& style) {
  if (!profile) return "";
  std::string text = detail("step", phases_text(*profile), style);
  const char* label = "lines";
  for (const std::string& line : hot_lines_text(*profile)) text += detail(std::exchange(label, ""), line, style);
  return text;
}

Json reported(const Observations& run, const Diagnosis& diagnosis) {
  Json nodes = Json::array();
  for (const NodeUse& node : diagnosis.nodes)
    nodes.push_back({{"name", node.name},
                     {"ranks", node.ranks},
                     {"bottlenecks", fields_json(node.bottlenecks)},
                     {"gauges", gauges_json(node.usual)}});
  Json json{{"status", name_of(diagnosis.status())},
            {"subject", run.subject},
            {"seconds_per_step", counts_steps(run) ? json_of(diagnosis.step_time) : Json{}}};
  json.update(bottlenecks_json(diagnosis.findings));
  json.update(timing_json(run.timing));
  json.update(profile_json(diagnosis.profile));
  json.update({{"summary", json_of(diagnosis.all_clear)},
               {"gauges", gauges_json(diagnosis.usual)},
               {"nodes", nodes},
               {"unseen", diagnosis.unseen}});
  return json;
}

}  // namespace

std::string phases_text(const StepProfile& profile) {
  std::multimap<double, StepPhase, std::greater<>> phases;
  for (std::size_t at = 0; at < profile.phases.size(); ++at)
    phases.emplace(profile.phases[at], static_cast<StepPhase>(at));
  std::string text;
  for (const auto& [share, phase] : phases) {
    if (share >= 0.005) text += fmt::format("{} {:.0f}%, ", name_of(phase), 100 * share);
  }
  return text + fmt::format("by {}{} over {}", counted(profile.samples, "sample"),
                            profile.rank ? fmt::format(" of rank {}", *profile.rank) : "",
                            format_duration(profile.sampled));
}

std::vector<std::string> hot_lines_text(const StepProfile& profile) {
  constexpr std::size_t most = 5;
  std::vector<std::string> lines;
  for (const HotLine& line : profile.hot_lines) {
    if (lines.size() == most || line.share < 0.03) break;
    lines.push_back(fmt::format("{:2.0f}%  {}{}{}", 100 * line.share, describe(line.place),
                                line.calls.empty() ? "" : ", calling " + line.calls,
                                line.is_in_worker ? ", in a loader worker" : ""));
  }
  return lines;
}

std::string bottlenecks_text(std::span<const Bottleneck> findings, const Style& style) {
  std::string text;
  for (const auto& [finding, cost, rank] : findings) {
    text += (text.empty() ? "" : "\n" + style.dim("Also: ")) + style.of(finding.severity, finding.message) + "\n" +
            detail("evidence", finding.evidence, style) + detail("change", finding.advice, style);
  }
  return text;
}

std::string diagnosis_text(const Observations& run, const Diagnosis& diagnosis, const Style& style) {
  std::vector<std::string> blocks;
  const bool has_verdict = diagnosis.bottleneck() != nullptr || diagnosis.status() == Status::warning;
  if (!has_verdict && diagnosis.all_clear) {
    blocks.push_back(fmt::format("{} {}\n", style.of(Status::ok, "No bottleneck found."), *diagnosis.all_clear));
  } else if (!has_verdict) {
    const std::string pace = pace_text(run, diagnosis);
    blocks.push_back(fmt::format(
        "{} {}\n", style.of(Status::unknown, "No verdict."),
        pace.empty() ? "Too little can be seen." : "It takes " + pace + ", and too little can be seen to say why."));
  }
  if (!diagnosis.findings.empty()) blocks.push_back(bottlenecks_text(diagnosis.findings, style));
  std::string facts = style.bold(run.subject) + "\n" + detail("pace", pace_text(run, diagnosis), style) +
                      detail("uses", diagnosis.nodes.empty() ? use_text(diagnosis.usual) : "", style) +
                      profile_text(diagnosis.profile, style) +
                      detail("start-up", startup_text(run.timing.startup), style) +
                      detail("pauses", describe(run.timing.pauses), style) + gaps_text(run, style);
  for (const std::string& unseen : diagnosis.unseen) facts += detail("not seen", unseen, style);
  blocks.push_back(facts);
  if (!diagnosis.nodes.empty()) blocks.push_back(node_table(diagnosis, style));
  return join(blocks, "\n");
}

std::string diagnosis_json(const Observations& run, const Diagnosis& diagnosis) {
  return to_text(reported(run, diagnosis)) + "\n";
}

std::string comparison_text(std::span<const Observations, 2> runs, std::span<const Diagnosis, 2> diagnoses,
                            const Comparison& comparison, const Style& style) {
  const std::size_t slow = comparison.slower;
  const std::size_t fast = 1 - slow;
  std::string text = comparison.ratio ? "The two run at about the same pace." : "The pace of one of them is not known.";
  if (comparison.ratio >= same_pace_within)
    text = fmt::format("{} is {:.1f}× slower than {}.", runs[slow].subject, *comparison.ratio, runs[fast].subject);
  text = style.bold(text) + "\n";
  if (!comparison.findings.empty()) text += "\n" + bottlenecks_text(comparison.findings, style);
  std::vector<Row> rows{{"", runs[fast].subject, runs[slow].subject},
                        {"pace", pace_text(runs[fast], diagnoses[fast]), pace_text(runs[slow], diagnoses[slow])}};
  for (const Difference& difference : comparison.differences)
    rows.push_back({difference.what, difference.fast, difference.slow});
  text += "\n" + table_text(rows, "<<<", style);
  if (comparison.differences.empty()) text += "Nothing else that can be seen differs.\n";
  for (const std::string& unseen : diagnoses[slow].unseen) text += detail("not seen", unseen, style);
  return text;
}

std::string comparison_json(std::span<const Observations, 2> runs, std::span<const Diagnosis, 2> diagnoses,
                            const Comparison& comparison) {
  Json json = reported(runs[comparison.slower], diagnoses[comparison.slower]);
  Json differences = Json::array();
  for (const auto& [what, fast, slow] : comparison.differences)
    differences.push_back({{"what", what}, {"faster", fast}, {"slower", slow}});
  json.update({{"ratio", json_of(comparison.ratio)},
               {"differences", differences},
               {"faster", reported(runs[1 - comparison.slower], diagnoses[1 - comparison.slower])}});
  return to_text(json) + "\n";
}

}  // namespace trainsitter

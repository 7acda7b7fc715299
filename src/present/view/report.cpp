#include "present/view/report.hpp"

#include <cmath>
#include <set>

#include "base/units.hpp"
#include "model/version.hpp"
#include "present/gpu_report.hpp"
#include "present/node_report.hpp"
#include "present/run_table_report.hpp"
#include "present/trace_report.hpp"
#include "present/verdict_text.hpp"
#include "present/view/flame_graph.hpp"
#include "present/view/headline.hpp"
#include "present/view/markup.hpp"
#include "present/view/svg.hpp"
#include "report_assets.hpp"

namespace trainsitter {
namespace {

std::string section(std::string_view title, const std::string& content) {
  return content.empty() ? "" : html_element("section", html_element("h2", title) + content);
}

std::string folded(std::string_view title, std::string_view text, bool is_open = false) {
  return text.empty() ? ""
                      : fmt::format("<details{}><summary>{}</summary><pre>{}</pre></details>", is_open ? " open" : "",
                                    title, html_text(text));
}

std::string tile(std::string_view label, std::string_view value, std::string_view note = "") {
  return value.empty() ? ""
                       : html_element("div", html_element("small", label) + html_element("b", html_text(value)) +
                                                 html_element("span", html_text(note)));
}

std::string tiles_of(const RunView& run) {
  const Verdict& verdict = run.verdict;
  const Progress& progress = verdict.progress;
  std::string tiles;
  if (const auto& goal = progress.goal) {
    const std::string when = goal->best_at ? " at " + describe(*goal->best_at) : "";
    tiles += tile("Goal", format_number(goal->best.value_or(goal->last)),
                  fmt::format("{}, {}", goal->name, goal->best ? "best" + when : "last"));
  }
  if (const auto& position = progress.position) {
    const auto percent = progress.percent();
    const std::string eta = progress.eta && !progress.finished ? ", ETA " + format_duration(*progress.eta) : "";
    tiles += tile("Progress", describe(*position),
                  percent ? fmt::format("{:.0f}%{}{}", std::floor(*percent),
                                        position->total_steps ? " of " + with_commas(*position->total_steps) : "", eta)
                          : "");
  }
  if (progress.loss)
    tiles += tile("Loss", format_number(*progress.loss),
                  progress.best_loss ? fmt::format("best {}, first {}", format_number(*progress.best_loss),
                                                   format_number(*progress.first_loss))
                                     : "");
  if (const auto pace = run.diagnosis.step_time)
    tiles +=
        tile("Pace", format_duration(*pace), progress.position && progress.position->is_step ? "a step" : "a reading");
  if (const auto& summary = verdict.run) {
    tiles += tile("Time", format_duration(summary->duration.value_or(Seconds{0})),
                  std::string{name_of(summary->state)} +
                      (summary->attempts > 1 ? ", " + counted(summary->attempts - 1, "restart") : ""));
    if (summary->account)
      tiles += tile("Productive", fmt::format("{:.0f}%", 100 * summary->account->productive_share()),
                    format_duration(summary->account->productive));
  }
  if (verdict.energy)
    tiles += tile("Energy", format_scaled(1000 * verdict.energy->kilowatt_hours(), "Wh"), energy_text(*verdict.energy));
  return html_element("div", tiles, "tiles");
}

std::string banner_of(const RunView& run, std::optional<std::size_t> colour) {
  const auto [status, word, sentence] = headline_of(run);
  const std::string key = colour ? fmt::format(R"(<i class="c{}"></i>)", *colour % 8) : "";
  return html_element("header",
                      html_element("p", key + html_text(run.name), "name") +
                          html_element("h1", html_element("em", word) + " " + html_text(sentence)) + tiles_of(run),
                      name_of(status));
}

std::string card(std::string_view classes, std::string_view kind, const std::string& message,
                 const std::string& evidence, const std::string& advice, const std::optional<std::string>& cleared) {
  return html_element("article",
                      html_element("h3", html_element("code", html_text(kind)) + " " + html_text(message)) +
                          html_element("p", html_text(evidence), "evidence") +
                          html_element("p", html_text(cleared ? fmt::format("Cleared: {}.", *cleared) : advice)),
                      classes);
}

std::string failure_card(const Failure& failure, std::string_view classes, const std::string& attempt) {
  return card(classes, cause_label(failure),
              attempt + failure.message +
                  (origin_of(failure).empty() ? "" : fmt::format(" It began on {}.", origin_of(failure))),
              failure.evidence, failure.advice, std::nullopt);
}

// A fault that has cost the run an attempt matters more than anything that only slows it.
int urgency_of(const Finding& finding) {
  if (finding.severity == Severity::info) return 0;
  if (is_bottleneck(finding.kind)) return 1;
  if (finding.severity == Severity::critical) return finding.cleared ? 5 : 6;
  return finding.cleared ? 2 : 4;
}

std::string findings_html(const RunView& run) {
  constexpr std::size_t most_open = 4;
  constexpr int urgency_of_a_restart = 3;
  std::multimap<int, std::string, std::greater<>> by_urgency;
  for (const Finding& one : findings_of(run))
    by_urgency.emplace(urgency_of(one), card(name_of(one.severity), name_of(one.kind), one.message, one.evidence,
                                             one.advice, one.cleared));
  for (std::size_t at = 0; at + 1 < run.attempts.size(); ++at) {
    if (const auto& failure = run.attempts[at].failure)
      by_urgency.emplace(urgency_of_a_restart, failure_card(*failure, "restart", fmt::format("Attempt {}: ", at + 1)));
  }
  std::vector<std::string> cards;
  if (run.verdict.failure)
    cards.push_back(failure_card(*run.verdict.failure, "critical", "") +
                    folded("Where each process was", run.stacks, true));
  for (const auto& [urgency, html] : by_urgency) cards.push_back(html);
  const std::size_t open = std::min(cards.size(), most_open);
  const std::string rest = join(std::span{cards}.subspan(open), "");
  return join(std::span{cards}.first(open), "") +
         (rest.empty() ? ""
                       : fmt::format("<details><summary>{} more</summary>{}</details>", cards.size() - open, rest));
}

std::string time_html(const RunView& run) {
  const Timing& timing = run.observations.timing;
  const auto fact = [](std::string_view label, const std::string& text) {
    return text.empty() ? "" : html_element("dt", label) + html_element("dd", html_text(text));
  };
  return timeline_figure(run) +
         html_element(
             "dl", fact("Account", account_text(run.verdict.run)) + fact("Start-up", describe(timing.startup.phases)) +
                       fact("Pauses", describe(timing.pauses)) + fact("Pace", run.diagnosis.all_clear.value_or("")));
}

std::string checkpoints_html(const std::optional<CheckpointSurvey>& survey) {
  if (!survey) return "";
  std::string rows;
  for (const CheckpointReport& one : survey->current) {
    rows += html_element("tr", html_element("td", name_of(one.state), one.is_bad() ? "bad" : "") +
                                   fmt::format("<td>{}</td><td>{}</td><td>{}</td>", html_text(one.path),
                                               format_bytes(one.bytes), html_text(one.reason)));
  }
  return html_element("p", html_text(saved_text(survey))) + html_element("div", html_element("table", rows), "scroll");
}

std::string nodes_html(const RunView& run) {
  constexpr std::size_t most_open = 8;
  const std::vector<Row> rows = node_rows(run.diagnosis.nodes, run.verdict.nodes, run.verdict.findings);
  if (rows.empty()) return "";
  const auto table = [&](std::span<const Row> shown) {
    std::string html;
    for (const Row& row : shown) {
      std::string cells;
      for (const std::string& cell : row)
        cells += html_element(&row == rows.data() ? "th" : "td", html_text(cell),
                              &cell == &row.back() && &row != rows.data() ? "bad" : "");
      html += html_element("tr", cells);
    }
    return html_element("div", html_element("table", html), "scroll");
  };
  if (rows.size() <= most_open + 1) return table(rows);
  return table(std::span{rows}.first(most_open + 1)) +
         fmt::format("<details><summary>All {}</summary>{}</details>", rows.size() - 1, table(rows));
}

std::string details_of(const RunView& run) {
  const Observations& seen = run.observations;
  std::vector<std::string> notes = run.verdict.remarks;
  if (!seen.command.empty())
    notes.insert(notes.begin(), fmt::format("On {}: {}", seen.host, shell_command(seen.command)));
  const RunSetup& setup = run.verdict.setup;
  if (setup.git)
    notes.push_back(fmt::format("Commit {}{}", setup.git->commit, setup.git->is_dirty ? ", with changes" : ""));
  for (const auto& [name, version] : setup.versions) notes.push_back(fmt::format("{} {}", name, version));
  std::string hyperparameters;
  for (const auto& [name, value] : setup.hyperparameters) hyperparameters += fmt::format("{} = {}\n", name, value);
  for (const std::string& unseen : run.diagnosis.unseen) notes.push_back("Not seen: " + unseen);
  return folded("What trainsitter did", join(run.actions, "\n"), run.attempts.size() > 1) +
         (run.verdict.failure ? "" : folded("Where each process was at the last hang", run.stacks)) +
         folded("The last output", join(run.last_lines, "\n"), run.verdict.failure.has_value()) +
         folded("Hyperparameters", hyperparameters) + folded("Notes", join(notes, "\n"));
}

std::string table_html(const RunTable& table) {
  if (table.rows.size() < 2) return "";
  constexpr std::size_t colours = 8;
  std::string html;
  for (std::size_t at = 0; const Row& row : run_table_rows(table, table.columns.size())) {
    std::string cells;
    for (const std::string& cell : row) {
      const bool has_key = at > 0 && at <= colours && cells.empty();
      cells += html_element(at == 0 ? "th" : "td", (has_key ? fmt::format(R"(<i class="c{}"></i>)", at - 1) : "") +
                                                       html_text(cell.empty() ? "-" : cell));
    }
    html += html_element("tr", cells);
    ++at;
  }
  return html_element("div", html_element("table", html), "scroll");
}

std::string marks_legend(std::span<const Mark> marks) {
  std::set<std::optional<Severity>> kinds;
  for (const Mark& mark : marks) kinds.insert(mark.severity);
  constexpr const char* words[] = {"a stall that ended", "a warning", "a critical finding"};
  std::string legend;
  for (const std::optional<Severity>& kind : kinds)
    legend += fmt::format(R"( <i class="{}"></i>{})", kind ? name_of(*kind) : "restart",
                          kind ? words[static_cast<std::size_t>(*kind)] : "a restart");
  return legend.empty() ? "" : html_element("p", "Dashed lines, which tell more under the pointer:" + legend, "marks");
}

std::string charts_html(std::span<const RunView> runs) {
  const std::vector<Chart> charts = charts_of(runs);
  const std::vector<Mark> marks = runs.size() == 1 && runs[0].drawn.empty() ? marks_of(runs[0]) : std::vector<Mark>{};
  const ChartPainter painter{charts, marks};
  std::string figures[2];
  for (const Chart& chart : charts)
    figures[chart.is_of_machine ? 1 : 0] += painter.figure(chart, &chart == charts.data() && !chart.is_of_machine);
  if (charts.empty()) return "";
  const char* const axis = !painter.has_steps()
                               ? "time"
                               : (runs[0].verdict.progress.position.value_or(Position{}).is_step ? "step" : "reading");
  return fmt::format(
             R"(<div id="charts" data-axis="{0}" data-has-times="{1:d}"><div hidden>{2}</div><p id="controls">By {0}</p>)",
             axis, painter.has_times(), painter.marks_data()) +
         section("Training", marks_legend(marks) + html_element("div", figures[0], "grid")) +
         section("Machine", html_element("div", figures[1], "grid")) + "</div>";
}

}  // namespace

std::string report_html(std::span<const RunView> runs, const RunTable& table) {
  const bool compares = runs.size() > 1;
  std::string before;
  std::string after;
  for (const RunView& run : runs) {
    const auto titled = [&](std::string_view title) {
      return std::string{title} + (compares ? ": " + html_text(run.name) : "");
    };
    (compares ? after : before) +=
        banner_of(run, compares && !run.drawn.empty() ? std::optional{run.drawn[0].colour} : std::nullopt);
    (compares ? after : before) += section(titled("Findings"), findings_html(run));
    after += section(titled("Nodes"), nodes_html(run)) + section(titled("Time"), time_html(run)) +
             section(titled("Code"), stacks_html(run.observations, run.diagnosis)) +
             section(titled("Checkpoints"), checkpoints_html(run.verdict.checkpoints));
    if (run.profile)
      after +=
          section(titled("Profile"), html_element("pre", html_text(trace_text(*run.profile, 8, Style{})), "table"));
    after += section(titled("Record"), details_of(run));
  }
  before += section(compares ? "Runs, best first" : "Trials, best first", table_html(table));
  const std::string title =
      compares ? fmt::format("{} runs", runs.size()) : html_text(headline_of(runs[0]).word + ": " + runs[0].name);
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,"><title>{}</title><style>{}</style></head>
<body><main>{}{}{}<footer>trainsitter {}</footer></main><script>{}</script></body></html>
)",
                     title, report_style, before, charts_html(runs), after, program_version, report_script);
}

}  // namespace trainsitter

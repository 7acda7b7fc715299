#include "present/view/screen.hpp"

#include <cmath>

#include "base/secrets.hpp"
#include "base/units.hpp"
#include "present/node_report.hpp"
#include "present/run_list.hpp"
#include "present/verdict_text.hpp"
#include "present/view/headline.hpp"
#include "present/view/text_chart.hpp"

namespace trainsitter {
namespace {

struct InkedText {
  std::string text;
  Ink ink = Ink::plain;
};

std::string bar_text(const Screen& screen, double share, int width) {
  const auto filled = std::lround(std::clamp(std::isfinite(share) ? share : 0, 0.0, 1.0) * width);
  std::string bar;
  for (int at = 0; at < width; ++at) bar += screen.has_unicode ? (at < filled ? "█" : "░") : (at < filled ? "#" : ".");
  return bar;
}

void draw_heading(Screen& screen, const RunView& run) {
  constexpr Ink inks[] = {Ink::ok, Ink::warning, Ink::critical, Ink::bold};
  const auto [status, word, sentence] = headline_of(run);
  const Verdict& verdict = run.verdict;
  screen.put(0, 0, word, inks[static_cast<std::size_t>(status)]);
  screen.put(0, static_cast<int>(word.size()) + 2, mask_secrets(sentence), Ink::bold);
  screen.put(1, 0, run.name + (verdict.run ? ": " + outcome_text(*verdict.run) : ""), Ink::dim);
  const auto percent = verdict.progress.percent();
  const int bar_width = percent ? std::max(10, screen.columns / 5) : -1;
  if (percent) screen.put(2, 0, bar_text(screen, *percent / 100, bar_width), inks[static_cast<std::size_t>(status)]);
  screen.put(2, bar_width + 1, progress_text(verdict.progress));
}

// Returns the rows that it took.
int draw_charts(Screen& screen, int row, int rows, const RunView& run, bool wants_log_scale) {
  std::vector<Chart> charts = charts_of({&run, 1});
  std::erase_if(
      charts, [](const Chart& chart) { return !is_one_of(chart.title, {"Loss", "Gradient norm", "Seconds a step"}); });
  if (charts.empty()) return 0;
  const std::vector<Point>& points = charts[0].lines[0].points;
  const Scale steps{static_cast<double>(points.front().index.value_or(0)),
                    static_cast<double>(points.back().index.value_or(0)), false};
  const std::vector<Mark> marks = marks_of(run);
  const int side_count = static_cast<int>(charts.size()) - 1;
  const int main_columns = side_count > 0 ? screen.columns * 3 / 5 : screen.columns;
  for (int at = 0; at <= side_count; ++at) {
    const Chart& chart = charts[static_cast<std::size_t>(at)];
    const Area area = at == 0 ? Area{row, 0, rows, main_columns}
                              : Area{row + (at - 1) * (rows / side_count), main_columns, rows / side_count,
                                     screen.columns - main_columns};
    draw_chart(screen, area, chart, Scale::fitting(chart, wants_log_scale), steps, marks);
  }
  return rows;
}

std::vector<std::string> machine_cells(const Screen& screen, const RunView& run) {
  const auto meter = [&](const std::string& label, double share, const std::string& text) {
    return fmt::format("{:<6} {} {}", label, bar_text(screen, share, 8), text);
  };
  std::vector<std::string> cells;
  if (!run.diagnosis.nodes.empty()) return cells;
  const bool is_live = run.observations.is_live && !run.observations.moments.empty();
  // What an ended run last used is only its exit.
  const Moment& moment = is_live ? run.observations.moments.back() : run.diagnosis.usual;
  if (const auto cores = moment[Gauge::cpu_cores], limit = cpu_limit_of(moment); cores && limit)
    cells.push_back(meter("CPU", *cores / *limit, fmt::format("{:.1f} of {:.3g}", *cores, *limit)));
  if (const auto used = moment[Gauge::private_memory_bytes], room = moment[Gauge::memory_room_bytes]; used && room)
    cells.push_back(
        meter("memory", *used / (*used + *room), fmt::format("{}, {} left", format_bytes(*used), format_bytes(*room))));
  for (const Gpu& gpu : run.verdict.gpus) {
    const auto reading = [&](const char* series) -> std::optional<double> {
      const auto curve = run.machine.find(fmt::format("gpu{}/{}", gpu.id(), series));
      if (curve == run.machine.end()) return std::nullopt;
      const std::vector<Point> points = curve->second.points();
      return (is_live ? points.back() : points[points.size() / 2]).value;
    };
    const auto busy = reading("utilization_percent");
    const auto bytes = reading("memory_bytes");
    const auto watts = reading("power_watts");
    const std::string text = (busy ? fmt::format("{:3.0f}% ", *busy) : "") + (bytes ? format_bytes(*bytes) : "") +
                             (watts ? fmt::format(" {:.0f} W", *watts) : "");
    cells.push_back(
        meter(gpu.label(), busy.value_or(0) / 100, gpu.state == GpuState::ok ? text : std::string{name_of(gpu.state)}));
  }
  return cells;
}

std::vector<InkedText> node_lines(const RunView& run, std::size_t most) {
  std::vector<NodeUse> uses = run.diagnosis.nodes;
  for (std::size_t at = 0; run.observations.is_live && at < uses.size(); ++at) {
    if (const auto& moments = run.observations.nodes[at].moments; !moments.empty()) uses[at].usual = moments.back();
  }
  std::vector<Row> rows = node_rows(uses, run.verdict.nodes, run.verdict.findings);
  if (rows.empty()) return {};
  if (rows.size() > most) rows[0][0] = fmt::format("{} NODES", uses.size());
  rows.resize(std::min(rows.size(), most));
  const std::string table = table_text(rows, "<>>>><", Style{});
  const auto texts = split(table, '\n');
  std::vector<InkedText> lines;
  lines.reserve(rows.size());
  for (std::size_t at = 0; at < rows.size(); ++at)
    lines.push_back(
        {std::string{texts[at]}, at == 0 ? Ink::dim : (rows[at].back().empty() ? Ink::plain : Ink::warning)});
  return lines;
}

std::string storage_text(const RunView& run) {
  std::vector<std::string> parts;
  if (const auto disk = run.machine.find("disk_free_bytes"); disk != run.machine.end())
    parts.push_back(format_bytes(disk->second.last()->value) + " free");
  if (run.verdict.checkpoints) parts.push_back(saved_text(run.verdict.checkpoints));
  return parts.empty() ? "" : "disk   " + join(parts, "; ");
}

// The worst and the newest first.
std::vector<InkedText> finding_lines(const RunView& run) {
  std::vector<InkedText> lines;
  if (const auto& failure = run.verdict.failure)
    lines = {{fmt::format("{}: {}", cause_label(*failure), failure->evidence), Ink::critical},
             {"  " + failure->advice}};
  std::vector<Finding> findings = findings_of(run);
  std::ranges::reverse(findings);
  std::ranges::stable_sort(findings, std::greater{},
                           [](const Finding& one) { return std::pair{!one.cleared, one.severity}; });
  for (const Finding& one : findings) {
    const bool is_first = lines.empty();
    lines.push_back({fmt::format("{} {}: {}{}", name_of(one.severity), name_of(one.kind), one.message,
                                 one.cleared ? " (cleared)" : ""),
                     one.cleared ? Ink::plain : ink_of(one.severity)});
    if (is_first && !one.cleared && one.severity != Severity::info) lines.push_back({"  " + one.advice});
  }
  return lines;
}

}  // namespace

Ink ink_of(Severity severity) {
  return severity == Severity::critical ? Ink::critical : (severity == Severity::warning ? Ink::warning : Ink::dim);
}

void draw_run(Screen& screen, const RunView& run, const ViewChoice& choice) {
  const std::vector<std::string> cells = machine_cells(screen, run);
  const int across = std::max(1, screen.columns / 40);
  const int machine_rows = std::min((static_cast<int>(cells.size()) + across - 1) / across, screen.rows / 4);
  const std::vector<InkedText> nodes = node_lines(run, static_cast<std::size_t>(std::max(2, screen.rows / 5)));
  const std::vector<InkedText> findings = finding_lines(run);
  const int finding_rows = std::min(static_cast<int>(findings.size()), screen.rows / 6);
  const int last_row = screen.rows - 1;

  draw_heading(screen, run);
  int row = 4;
  row += draw_charts(
      screen, row,
      std::max(6, (last_row - row - machine_rows - static_cast<int>(nodes.size()) - finding_rows - 2) * 2 / 3), run,
      choice.wants_log_scale);
  for (int at = 0; at < std::min(static_cast<int>(cells.size()), machine_rows * across); ++at)
    screen.strokes.push_back({row + at / across, at % across * (screen.columns / across), screen.columns / across,
                              cells[static_cast<std::size_t>(at)]});
  row += machine_rows;
  for (const auto& [text, ink] : nodes) screen.put(row++, 0, text, ink);
  if (const std::string storage = storage_text(run); !storage.empty()) screen.put(row++, 0, storage);
  for (const auto& [text, ink] : std::span{findings}.first(static_cast<std::size_t>(finding_rows)))
    screen.put(row++, 0, mask_secrets(text), ink);
  const auto output_rows = std::min(static_cast<std::size_t>(std::max(0, last_row - ++row)), run.last_lines.size());
  for (const std::string& line : std::span{run.last_lines}.last(output_rows))
    screen.put(row++, 0, mask_secrets(line), Ink::dim);
  draw_keys(screen, choice, "");
}

void draw_keys(Screen& screen, const ViewChoice& choice, std::string_view note) {
  const std::string keys =
      fmt::format(" q quit   ? help   l log scale   n, p series{}{}", choice.can_go_back ? "   b back" : "", note);
  screen.put(screen.rows - 1, 0, fmt::format("{:<{}}", keys, screen.columns), Ink::chosen);
}

void draw_run_list(Screen& screen, std::span<const RunLine> lines, std::size_t chosen) {
  const auto room = static_cast<std::size_t>(std::max(1, screen.rows - 2));
  const std::size_t first = chosen / room * room;
  const std::string table =
      run_list_text(lines.subspan(first, std::min(room, lines.size() - first)), Style{}, screen.columns);
  for (std::size_t at = 0; const std::string_view line : split(table, '\n')) {
    screen.put(static_cast<int>(at), 0, std::string{line},
               at == 0 ? Ink::dim : (first + at - 1 == chosen ? Ink::chosen : Ink::plain));
    ++at;
  }
  screen.put(screen.rows - 1, 0,
             fmt::format("{:<{}}", " q quit   ? help   up, down choose   enter open", screen.columns), Ink::chosen);
}

void draw_help(Screen& screen) {
  constexpr const char* lines[] = {"Keys",
                                   "  q             quit; the job goes on",
                                   "  ?, h          this help",
                                   "  l             a log scale for the loss and the gradient norm",
                                   "  n, p          the next and the previous page of series",
                                   "  b, Esc        back to the list of runs",
                                   "  up, down      choose a run, as do k and j; enter opens it",
                                   "",
                                   "In the charts",
                                   "  !             a finding",
                                   "  R             a restart",
                                   "",
                                   "`trainsitter check` and `trainsitter why` give the findings in full.",
                                   "Press any key."};
  for (int row = 0; const char* line : lines) screen.put(row++, 1, line);
}

}  // namespace trainsitter

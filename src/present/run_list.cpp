#include "present/run_list.hpp"

#include <cmath>

#include "base/secrets.hpp"
#include "base/units.hpp"
#include "model/gpu_json.hpp"
#include "present/table.hpp"

namespace trainsitter {
namespace {

std::string progress_cell(const Progress& progress) {
  if (!progress.position) return "-";
  const auto percent = progress.percent();
  const Position& position = *progress.position;
  return (position.is_step ? with_commas(position.index) : describe(position)) +
         (percent ? fmt::format(" ({:.0f}%)", std::floor(*percent)) : "");
}

Row row_of(const RunLine& line, const Style& style) {
  constexpr Status colours[] = {Status::ok, Status::ok, Status::critical, Status::unknown, Status::warning, Status::ok};
  if (line.trouble) return {line.name, *line.trouble};
  const auto number = [](std::optional<double> value) {
    return value ? fmt::format("{:.4g}", std::isnan(*value) ? NAN : *value) : "-";
  };
  const auto& goal = line.progress.goal;
  return {line.name,
          style.of(colours[static_cast<std::size_t>(line.run.state)], name_of(line.run.state)),
          progress_cell(line.progress),
          number(line.progress.loss),
          number(line.progress.best_loss),
          goal ? printable(mask_secrets(goal->name), 24) + " " + number(goal->best.value_or(goal->last)) : "-",
          format_duration(line.run.duration.value_or(Seconds{0})),
          std::to_string(std::max(0, line.run.attempts - 1)),
          line.energy ? format_scaled(line.energy->kilowatt_hours() * 1000, "Wh") : "-",
          line.failure ? std::string{cause_label(*line.failure)}
                       : (line.open_finding ? style.of(Status::warning, name_of(*line.open_finding)) : "")};
}

}  // namespace

std::string run_list_text(std::span<const RunLine> lines, const Style& style, std::optional<int> columns) {
  std::vector<Row> rows{{"RUN", "STATE", "PROGRESS", "LOSS", "BEST", "GOAL", "TIME", "RESTARTS", "ENERGY", "CAUSE"}};
  for (const RunLine& line : lines) rows.push_back(row_of(line, style));
  std::string alignment = "<<>>>>>>><";
  const bool has_goals = std::ranges::any_of(lines, [](const RunLine& line) { return line.progress.goal.has_value(); });
  const auto leave_out = [&](std::string_view heading) {
    const auto column = std::ranges::find(rows[0], heading) - rows[0].begin();
    alignment.erase(alignment.begin() + column);
    for (Row& row : rows) {
      if (std::ssize(row) > column) row.erase(row.begin() + column);
    }
  };
  if (!has_goals) leave_out("GOAL");
  for (const std::string_view heading : {"ENERGY", "BEST", "RESTARTS"}) {
    const auto is_too_wide = [&](std::string_view line) { return std::ssize(line) > *columns; };
    const std::string table = columns ? table_text(rows, alignment, Style{}) : "";
    if (!columns || std::ranges::none_of(split(table, '\n'), is_too_wide)) break;
    leave_out(heading);
  }
  return table_text(rows, alignment, style);
}

std::string run_list_json(std::span<const RunLine> lines) {
  Json runs = Json::array();
  for (const RunLine& line : lines) {
    const auto known = [&](const Json& value) { return line.trouble ? Json{} : value; };
    runs.push_back({{"folder", line.run.folder},
                    {"state", known(name_of(line.run.state))},
                    {"started", known(json_of(line.started))},
                    {"duration_seconds", json_of(line.run.duration)},
                    {"exit_status", json_of(line.run.exit_status)},
                    {"restarts", known(std::max(0, line.run.attempts - 1))},
                    {"progress", json_of(line.progress)},
                    {"energy", energy_json(line.energy)},
                    {"cause", line.failure ? Json(name_of(line.failure->cause)) : Json{}},
                    {"open_finding", line.open_finding ? Json(name_of(*line.open_finding)) : Json{}},
                    {"error", json_of(line.trouble)}});
  }
  return to_text({{"runs", runs}}) + "\n";
}

}  // namespace trainsitter

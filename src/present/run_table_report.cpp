#include "present/run_table_report.hpp"

#include <cmath>

#include "base/secrets.hpp"
#include "base/units.hpp"
#include "model/gpu_json.hpp"
#include "present/series_table.hpp"
#include "present/verdict_text.hpp"

namespace trainsitter {
namespace {

std::string figure_cell(std::optional<double> value) { return value ? format_number(*value) : "-"; }

std::string outcome_cell(const RunRow& row) {
  if (row.failure) return fmt::format("{}: {}", row.outcome, cause_label(*row.failure));
  return row.outcome.empty() ? "-" : row.outcome;
}

std::optional<std::int64_t> step_of(const RunRow& row) {
  return row.progress.position ? row.progress.position->step() : std::nullopt;
}

}  // namespace

std::vector<Row> run_table_rows(const RunTable& table, std::size_t most_columns) {
  const auto columns = std::span{table.columns}.first(std::min(most_columns, table.columns.size()));
  const bool has_energy = std::ranges::any_of(table.rows, [](const RunRow& row) { return row.energy.has_value(); });
  std::vector<Row> rows{{"RUN"}};
  for (const std::string& name : columns) rows[0].push_back(printable(name, 30));
  rows[0].insert(rows[0].end(), {"BEST " + mask_secrets(table.goal.value_or("")), "LAST", "STEPS", "PACE"});
  if (has_energy) rows[0].emplace_back("ENERGY");
  rows[0].emplace_back("OUTCOME");
  for (const RunRow& run : table.rows) {
    Row& row = rows.emplace_back(Row{run.name});
    for (const std::string& name : columns) {
      const std::string* const value = value_of(run.differs, name);
      row.push_back(value == nullptr
                        ? "-"
                        : (value->size() > 32 ? "..." + printable(value->substr(value->size() - 29)) : *value));
    }
    const auto& goal = run.progress.goal;
    row.insert(row.end(), {figure_cell(goal ? goal->best : std::nullopt), goal ? figure_cell(goal->last) : "-",
                           step_of(run) ? with_commas(*step_of(run)) : "-",
                           run.progress.step_time ? format_duration(*run.progress.step_time) : "-"});
    if (has_energy) row.push_back(run.energy ? format_scaled(1000 * run.energy->kilowatt_hours(), "Wh") : "-");
    row.push_back(outcome_cell(run));
  }
  return rows;
}

std::string run_table_text(const RunTable& table, const Style& style, std::size_t most_columns) {
  const std::vector<Row> rows = run_table_rows(table, most_columns);
  std::string text = table_text(rows, "<" + std::string(rows[0].size() - 2, '>') + "<", style);
  if (table.columns.size() <= most_columns) return text;
  return text +
         style.dim("Also different: " +
                   listed_briefly(
                       {table.columns.begin() + static_cast<std::ptrdiff_t>(most_columns), table.columns.end()}, 6)) +
         "\n";
}

std::string run_table_json(const RunTable& table) {
  Json runs = Json::array();
  for (const RunRow& row : table.rows) {
    Json differs = Json::object();
    for (const auto& [name, value] : row.differs) differs[name] = value;
    runs.push_back({{"folder", row.folder},
                    {"trial", json_of(row.trial)},
                    {"differs", differs},
                    {"goal", json_of(row.progress.goal)},
                    {"step", json_of(step_of(row))},
                    {"seconds_per_step", json_of(row.progress.step_time)},
                    {"energy", energy_json(row.energy)},
                    {"state", row.outcome.empty() ? Json{} : Json(row.outcome)},
                    {"cause", row.failure ? Json(name_of(row.failure->cause)) : Json{}}});
  }
  return to_text({{"runs", runs}}) + "\n";
}

std::string run_table_csv(const RunTable& table) {
  const auto figure = [](const auto& value) { return value ? fmt::to_string(*value) : ""; };
  std::string text = "folder,trial,";
  for (const std::string& name : table.columns) text += csv_cell(name) + ",";
  text += "goal,best,last,step,seconds_per_step,energy_kwh,state,cause\n";
  for (const RunRow& row : table.rows) {
    Row cells{csv_cell(row.folder), figure(row.trial)};
    for (const std::string& name : table.columns) {
      const std::string* const value = value_of(row.differs, name);
      cells.push_back(value == nullptr ? ""
                                       : (std::isfinite(parse_real(*value).value_or(NAN)) ? *value : csv_cell(*value)));
    }
    const auto& goal = row.progress.goal;
    cells.insert(cells.end(),
                 {goal ? csv_cell(mask_secrets(goal->name)) : "", goal ? figure(goal->best) : "",
                  goal ? fmt::to_string(goal->last) : "", figure(step_of(row)),
                  figure(row.progress.step_time.transform([](Seconds time) { return time.count(); })),
                  figure(row.energy.transform([](const Energy& energy) { return energy.kilowatt_hours(); })),
                  row.outcome, row.failure ? std::string{name_of(row.failure->cause)} : ""});
    text += join(cells, ",") + "\n";
  }
  return text;
}

}  // namespace trainsitter

#include "judge/run_table.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <cmath>
#include <set>

#include "base/files.hpp"
#include "base/text.hpp"

namespace trainsitter {
namespace {

std::optional<Goal> loss_as_goal(const Progress& progress) {
  if (!progress.loss) return std::nullopt;
  return Goal{"loss", progress.loss_choice.wanders ? std::nullopt : std::optional{Direction::min},
              progress.first_loss.value_or(*progress.loss), *progress.loss,
              progress.loss_choice.wanders ? std::nullopt : progress.best_loss};
}

std::string_view last_part_of(std::string_view name) { return name.substr(name.rfind('.') + 1); }

// These say where a run writes or meets its ranks, and not what it trains.
bool is_housekeeping(const std::string& name) {
  static const RE2 names{
      "(?i)(out|output|outputs|log|logs|logging|save|work|cache|results?|default_root|run|exp)_?(dir|path|folder)|"
      "(ckpt|checkpoints?)_?(dir|folder)|(run|exp|experiment|job|wandb)_?(name|id)|resume.*|.*_port|port|local_rank|"
      "rdzv_.*|cuda_visible_devices|hydra\\..*"};
  return is_one_of(name, {"out", "output"}) || RE2::FullMatch(name, names) ||
         RE2::FullMatch(std::string{last_part_of(name)}, names);
}

// A flag's value often comes back under a framework's name for it.
bool may_be_one_setting(std::string_view one, std::string_view other) {
  static const RE2 families[] = {RE2{"lr|learning_rate"}, RE2{"bs|batch|(per_device_)?(train_)?batch_size"},
                                 RE2{"(num_|max_|n_)?(train_)?epochs"}, RE2{"wd|weight_decay"},
                                 RE2{"(max_|num_)?steps"}};
  const std::string first{last_part_of(one)};
  const std::string second{last_part_of(other)};
  return first == second || one.size() == 1 || std::ranges::any_of(families, [&](const RE2& family) {
           return RE2::FullMatch(first, family) && RE2::FullMatch(second, family);
         });
}

using Column = std::vector<const std::string*>;

bool is_same_cell(const std::string* one, const std::string* other) {
  return one == nullptr || other == nullptr ? one == other : is_same_value(*one, *other);
}

void keep_differences(RunTable& table) {
  std::vector<std::string_view> names;
  std::map<std::string_view, Column> columns;
  for (std::size_t at = 0; at < table.rows.size(); ++at) {
    for (const auto& [name, value] : table.rows[at].differs) {
      const auto [column, is_new] = columns.try_emplace(name, table.rows.size());
      if (is_new) names.push_back(name);
      column->second[at] = &value;
    }
  }
  // A run that died early has not told of all its settings, which is no difference.
  const auto has_told = [&](std::size_t at) { return table.rows[at].progress.position.has_value(); };
  for (const std::string_view name : names) {
    const Column& column = columns[name];
    const std::string* const first = *std::ranges::find_if(column, std::identity{});
    bool differs = false;
    for (std::size_t at = 0; at < column.size(); ++at)
      differs |= !is_same_cell(first, column[at]) && (column[at] != nullptr || has_told(at));
    const auto repeats = [&](const std::string& kept) {
      return may_be_one_setting(kept, name) && std::ranges::equal(columns[kept], column, [](auto* one, auto* other) {
               return other == nullptr || is_same_cell(one, other);
             });
    };
    if (differs && !is_housekeeping(std::string{name}) && std::ranges::none_of(table.columns, repeats))
      table.columns.emplace_back(name);
  }
  for (RunRow& row : table.rows)
    std::erase_if(row.differs, [&](const Hyperparameter& one) { return !contains(table.columns, one.name); });
}

std::string outcome_of(const Trial& trial) {
  if (trial.progress.finished) return "finished";
  return trial.progress.position && trial.progress.position->remaining ? "ended early" : "ended";
}

void name_rows(RunTable& table) {
  std::set<Path> parents;
  const auto path_of = [](const RunRow& row) {
    const Path path{row.folder};
    return path.has_filename() ? path : path.parent_path();
  };
  for (const RunRow& row : table.rows) parents.insert(path_of(row).parent_path());
  for (RunRow& row : table.rows) {
    row.name = parents.size() == 1 ? path_of(row).filename().native() : row.folder;
    if (row.trial) row.name += fmt::format(" #{}", row.number);
  }
}

}  // namespace

std::optional<Goal> goal_or_loss(const Progress& progress) {
  return progress.goal ? progress.goal : loss_as_goal(progress);
}

bool is_better(const std::optional<Goal>& one, const std::optional<Goal>& other) {
  const auto standing = [](const std::optional<Goal>& goal) -> std::optional<double> {
    if (!goal || !goal->best || !std::isfinite(*goal->best)) return std::nullopt;
    return goal->direction == Direction::min ? -*goal->best : *goal->best;
  };
  return standing(one) > standing(other);
}

std::optional<std::string> commonest_goal(std::span<const Verdict> runs) {
  std::map<std::string, int> counts;
  for (const Verdict& run : runs) {
    if (run.progress.goal) ++counts[run.progress.goal->name];
  }
  const auto most = std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
  return most == counts.end() ? std::nullopt : std::optional{most->first};
}

RunTable tabulate(std::span<const Verdict> runs, std::span<const std::string> folders,
                  const std::optional<std::string>& goal) {
  RunTable table{.goal = goal.value_or("loss")};
  for (std::size_t source = 0; source < runs.size(); ++source) {
    const Verdict& run = runs[source];
    const char* const of_log = run.failure ? "failed" : (run.progress.finished ? "finished" : "");
    const RunRow whole{source,
                       folders[source],
                       std::nullopt,
                       run.setup.hyperparameters,
                       run.progress,
                       run.energy,
                       std::string{run.run ? name_of(run.run->state) : of_log},
                       run.failure};
    if (run.trials.empty()) table.rows.push_back(whole);
    for (std::size_t at = 0; at < run.trials.size(); ++at) {
      const Trial& trial = run.trials[at];
      RunRow& row = table.rows.emplace_back(RunRow{source, whole.folder, at, trial.hyperparameters, trial.progress});
      row.number = trial.number.value_or(at);
      // Hydra goes on after an error, and raises it at the end.
      const bool shares_outcome = run.failure && trial.number ? trial.has_failed : at + 1 == run.trials.size();
      row.outcome = shares_outcome ? whole.outcome : outcome_of(trial);
      if (shares_outcome) row.failure = run.failure;
    }
  }
  for (RunRow& row : table.rows) {
    std::optional<Goal>& own = row.progress.goal;
    if (!goal) own = loss_as_goal(row.progress);
    if (goal && own && own->name != goal) own.reset();
  }
  keep_differences(table);
  name_rows(table);
  std::ranges::stable_sort(table.rows, is_better, [](const RunRow& row) -> auto& { return row.progress.goal; });
  return table;
}

}  // namespace trainsitter

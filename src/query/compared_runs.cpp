#include "query/compared_runs.hpp"

#include "judge/run_table.hpp"
#include "observe/log_set.hpp"
#include "query/stored_run.hpp"
#include "store/run_folder.hpp"

namespace trainsitter {
namespace {

Result<Verdict> read_whole(const Path& path, const AnalysisOptions& options, const ReadObserver& observer) {
  if (is_run_folder(path)) {
    StoredRun run{path, options};
    if (const auto read = run.read(observer); !read) return std::unexpected(read.error());
    return run.verdict();
  }
  LogSet logs{path, options};
  if (const auto read = logs.read_all(observer); !read) return std::unexpected(read.error());
  return logs.verdict_at(wall_now());
}

Result<Verdict> read_briefly(const Path& path, const AnalysisOptions& options, const ReadObserver& observer) {
  const auto record = read_run_record(path);
  const auto& goal = options.read.goal;
  // A live run's record is half a minute behind, and a lost one's may stay so.
  if (!record || record->state == RunState::running || options.read.loss || options.read.pattern ||
      (goal && record->progress.goal.value_or(Goal{}).name != goal))
    return read_whole(path, options, observer);
  return verdict_in_record(path, *record);
}

std::string label_of(const RunRow& row, bool is_only_run) {
  constexpr std::size_t most = 3;
  std::vector<std::string> parts;
  for (const auto& [name, value] : row.differs) {
    if (parts.size() < most) parts.push_back(name + "=" + printable(value, 24));
  }
  const std::string name = is_only_run && row.trial ? fmt::format("#{}", row.number) : row.name;
  return parts.empty() ? name : fmt::format("{} ({})", join(parts, " "), name);
}

}  // namespace

Result<RunTable> compare_paths(std::span<const Path> paths, const AnalysisOptions& options,
                               const ReadObserver& observer) {
  std::vector<Verdict> runs;
  std::vector<std::string> folders;
  for (const Path& path : paths) {
    auto run = read_briefly(path, options, observer);
    if (!run) return std::unexpected(run.error());
    runs.push_back(std::move(*run));
    folders.push_back(printable(path.native(), 4096));
  }
  const auto goal = commonest_goal(runs);
  if (options.read.goal && !goal) return fail("no series fits --goal {}", printable(*options.read.goal));
  AnalysisOptions by_goal = options;
  by_goal.read.goal = goal;
  for (std::size_t at = 0; at < runs.size(); ++at) {
    const std::optional<Goal>& own = runs[at].progress.goal;
    if (!own || own->name == goal || options.read.goal) continue;
    if (auto again = read_whole(paths[at], by_goal, observer)) runs[at] = std::move(*again);
  }
  return tabulate(runs, folders, goal);
}

RunTable compare_views(std::span<RunView> views) {
  std::vector<Verdict> runs;
  std::vector<std::string> folders;
  for (const RunView& view : views) {
    runs.push_back(view.verdict);
    folders.push_back(view.name);
  }
  RunTable table = tabulate(runs, folders, commonest_goal(runs));
  constexpr std::size_t most_drawn = 8;
  for (std::size_t place = 0; place < table.rows.size() && table.rows.size() > 1; ++place) {
    const RunRow& row = table.rows[place];
    RunView& view = views[row.source];
    // Of many trials, the best are drawn.
    if (place < most_drawn || view.drawn.empty())
      view.drawn.push_back({row.trial, label_of(row, views.size() == 1), place});
  }
  return table;
}

}  // namespace trainsitter

#include "logs/sources.hpp"

#include "base/text.hpp"
#include "logs/trackers/mlflow_database.hpp"
#include "logs/trackers/mlflow_folder.hpp"
#include "logs/trackers/tracker_paths.hpp"

namespace trainsitter {
namespace {

constexpr int max_folder_depth = 4;
constexpr std::size_t max_entries = 50'000;

bool is_log_name(const Path& path) {
  const Path unpacked = path.extension() == ".gz" ? path.stem() : path.filename();
  const std::string name = lowercase(unpacked.native());
  const std::string extension = lowercase(unpacked.extension().native());
  if (is_one_of(extension, {".log", ".out", ".err", ".stdout", ".stderr"}) ||
      is_one_of(name, {"log", "stdout", "stderr"})) {
    return true;
  }
  if (contains_any(name, {"vocab", "merges", "requirements", "config", "tokenizer", "readme", "license"})) return false;
  if (is_one_of(extension, {".txt", ".csv", ".tsv", ".jsonl", ".ndjson"})) return true;
  return extension == ".json" &&
         contains_any(name, {"trainer_state", "log", "metric", "scalars", "history", "stats", "loss"});
}

bool is_worth_entering(const std::string& name) {
  return !name.starts_with('.') &&
         !is_one_of(name, {"__pycache__", "node_modules", "site-packages", "venv", "env", "data", "datasets"});
}

struct Walk {
  struct Dated {
    Source source;
    Time modified;
  };
  std::vector<Dated> found;
  std::optional<Dated> newest_state;
  std::size_t entries = 0;
  std::optional<Error> trouble;

  void start(const Path& path) {
    if (is_folder(path)) {
      enter(path, 0);
      // Beside a database, this folder holds only artifacts.
      const Path database = (path / ".." / "mlflow.db").lexically_normal();
      const bool has_runs = std::ranges::any_of(found, [](const Dated& one) { return !one.source.run_id.empty(); });
      if (!has_runs && real_path(path).filename() == "mlruns" && is_present(database)) take_database(database);
    } else if (path != "-" && is_database(path)) {
      take_database(path);
    } else if (const auto run = mlflow_run_of_metric(path)) {
      enter(*run, 0);
    } else if (is_present(path) && is_wandb_debug_log(path)) {
      trouble = {fmt::format(
          "{} is W&B's log of its own workings, and not the job's; give the wandb folder or a run's folder in it",
          path.native())};
    } else if (path == "-" || is_present(path)) {
      found.push_back({{path, {path}}, {}});
    } else if (is_database(path.parent_path())) {
      take_database(path.parent_path(), path.filename());
    }
  }

  void enter(const Path& folder, int depth) {
    const auto listing = list_folder_or_nothing(folder);
    const auto holds = [&](auto is_wanted) { return std::ranges::any_of(listing, is_wanted); };
    if (holds([](const Path& path) { return path.filename() == "meta.yaml"; }) && take_mlflow(folder, depth)) return;
    // These two repeat the run file, and would outlast it once a later run leads.
    const bool is_wandb_run = holds(is_wandb_file_name);
    const auto is_wandbs = [&](const Path& path) {
      return is_wandb_run && is_one_of(path.filename().native(), {"files", "tmp"});
    };

    Dated events{{folder, {}}, {}};
    for (const auto& entry : listing) {
      if (++entries > max_entries) break;
      const Path& path = entry.path();
      std::error_code ignored;
      if (entry.is_directory(ignored)) {
        const bool enters = depth < max_folder_depth && !entry.is_symlink(ignored) &&
                            is_worth_entering(path.filename()) && !is_wandbs(path) &&
                            !is_mlflow_artifact_folder(path) && !is_present(path / "bulletin.json");
        if (enters) enter(path, depth + 1);
      } else if (is_mlflow_database_name(path)) {
        if (is_database(path)) take_database(path);
      } else if (is_event_file_name(path) || is_wandb_file_name(path) ||
                 (is_log_name(path) && !is_wandb_debug_log(path))) {
        take_file(path, events);
      }
    }
    if (!events.source.files.empty()) found.push_back(std::move(events));
  }

  // Returns whether the folder is MLflow's. Besides its runs, an experiment holds only models, data sets and traces.
  bool take_mlflow(const Path& folder, int depth) {
    const auto take_run = [&](const Path& path, bool is_asked_for) {
      const auto run = look_at_mlflow_run(path);
      if (run && (is_asked_for || !run->is_deleted))
        found.push_back(
            {{path, {}, real_path(path).filename(), [path] { return open_mlflow_folder(path); }}, run->modified});
      return run.has_value();
    };
    if (take_run(folder, depth == 0)) return true;
    if (!is_mlflow_experiment(folder)) return false;
    for (const auto& entry : list_folder_or_nothing(folder)) {
      if (++entries <= max_entries) take_run(entry.path(), false);
    }
    return true;
  }

  void take_database(const Path& file, const std::string& wanted = "") {
    const auto database = MlflowDatabase::open(file);
    const auto runs = database ? database->runs(max_sources + 1, wanted) : std::unexpected(database.error());
    if (!runs) {
      trouble = runs.error();
      return;
    }
    if (runs->empty())
      trouble = {fmt::format("{} holds no run{}", file.native(), wanted.empty() ? "" : " called " + wanted)};
    for (const MlflowDatabase::Run& run : *runs) {
      const auto open = [shared = *database, id = run.id] { return shared.store_of(id); };
      found.push_back({{file / run.id, {}, run.id, open}, run.modified});
    }
  }

  void take_wandb_file(Dated file) {
    file.source.run_id = wandb_run_id_of(file.source.name);
    const auto earlier =
        std::ranges::find_if(found, [&](const Dated& one) { return one.source.run_id == file.source.run_id; });
    if (earlier == found.end()) return found.push_back(std::move(file));
    std::vector<Path>& files = earlier->source.files;
    files.push_back(file.source.name);
    std::ranges::stable_sort(files, {}, wandb_start_in_name);
    earlier->source.name = files.back();
    earlier->modified = std::max(earlier->modified, file.modified);
  }

  void take_file(const Path& path, Dated& events) {
    const auto status = file_status(path);
    if (!status || !S_ISREG(status->st_mode)) return;
    const Dated file{{path, {path}}, modified_time(*status)};
    if (is_event_file_name(path)) {
      events.source.files.push_back(path);
      events.modified = std::max(events.modified, file.modified);
    } else if (is_wandb_file_name(path)) {
      take_wandb_file(file);
    } else if (path.filename() == "trainer_state.json") {
      // Each checkpoint has one, and the newest holds all that the others do.
      const auto age = [](const Dated& state) { return std::pair{state.modified, state.source.name.native().size()}; };
      if (!newest_state || age(file) >= age(*newest_state)) newest_state = file;
    } else {
      found.push_back(file);
    }
  }
};

}  // namespace

bool is_event_file_name(const Path& path) {
  const std::string name = path.filename();
  return name.contains("tfevents") && !name.ends_with(".profile-empty");
}

bool is_tracker_file(const Path& path) {
  return is_wandb_file_name(path) || is_database(path) || mlflow_run_of_metric(path);
}

FoundSources find_sources(const Path& path) {
  Walk walk;
  walk.start(path);
  if (walk.newest_state) walk.found.push_back(*walk.newest_state);

  FoundSources result{.too_many = walk.found.size() > max_sources || walk.entries > max_entries,
                      .trouble = walk.trouble};
  std::ranges::stable_sort(walk.found, std::greater{}, &Walk::Dated::modified);
  walk.found.resize(std::min(walk.found.size(), max_sources));
  for (Walk::Dated& dated : walk.found) result.sources.push_back(std::move(dated.source));
  std::ranges::sort(result.sources, {}, &Source::name);
  return result;
}

}  // namespace trainsitter

#pragma once

#include <memory>
#include <vector>

#include "base/files.hpp"
#include "logs/trackers/mlflow_store.hpp"

namespace trainsitter {

// One account of a run: a file, the event files of one folder, or a tracker's run.
struct Source {
  Path name;
  std::vector<Path> files;                                    // Oldest first.
  std::string run_id;                                         // Tells a tracker's runs apart.
  std::function<std::unique_ptr<MlflowStore>()> open_mlflow;  // In place of files.
};

struct FoundSources {
  std::vector<Source> sources;
  bool too_many = false;  // Only the most recently written are listed.
  std::optional<Error> trouble;
};

inline constexpr std::size_t max_sources = 64;

bool is_event_file_name(const Path& path);
// It is W&B's or MLflow's to write.
bool is_tracker_file(const Path& path);

// Looks through a folder for logs, tables, event files and trackers' runs, passing over checkpoints, data and code. A
// file is its own source, unless it is MLflow's.
FoundSources find_sources(const Path& path);

}  // namespace trainsitter

#pragma once

#include <optional>
#include <string>

#include "base/files.hpp"

// How the files of W&B and MLflow are told from others in a folder.
namespace trainsitter {

bool is_wandb_file_name(const Path& path);
// The same for the files of a run that was resumed, each time in a new folder.
std::string wandb_run_id_of(const Path& file);
// "20260101_120000-ID" for a file in "offline-run-20260101_120000-ID".
std::string wandb_start_in_name(const Path& file);
// These tell of W&B's own threads and retries, with tracebacks that the job never saw.
bool is_wandb_debug_log(const Path& path);

bool is_mlflow_database_name(const Path& path);
// Any SQLite file, or a file that is named as MLflow's is.
bool is_database(const Path& path);
// What a run has uploaded, which may be any file of any run.
bool is_mlflow_artifact_folder(const Path& path);
// The run's folder, if the path is a metric's file in it.
std::optional<Path> mlflow_run_of_metric(const Path& path);

}  // namespace trainsitter

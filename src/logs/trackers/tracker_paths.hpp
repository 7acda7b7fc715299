#pragma once

#include <optional>
#include <string>

#include "base/files.hpp"

// How the files of W&B and MLflow are told from others in a folder.
namespace trainsitter {

bool is_wandb_file_name(const Path& path);
// "20260101_120000-ID" for a file in "offline-run-20260101_120000-ID".
std::string wandb_start_in_name(const Path& file);
// These tell of W&B's own threads and retries, with tracebacks that the job never saw.
bool is_wandb_debug_log(const Path& path);

bool is_mlflow_database_name(const Path& path);
// Any SQLite file, or one that MLflow has only just created.
bool is_database(const Path& path);
// What a run has uploaded, which may be any file of any run.
bool is_mlflow_artifact_folder(const Path& path);
// The run's folder, if the path is a metric's file in it.
std::optional<Path> mlflow_run_of_metric(const Path& path);

}  // namespace trainsitter

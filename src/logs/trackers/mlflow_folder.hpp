#pragma once

#include <memory>

#include "base/files.hpp"
#include "logs/trackers/mlflow_store.hpp"

// MLflow's file store: mlruns/EXPERIMENT/RUN holds meta.yaml, and a file for each metric and each parameter.
namespace trainsitter {

struct MlflowRunFolder {
  bool is_deleted = false;
  Time modified;
};

// Nothing if it is not the folder of a run.
std::optional<MlflowRunFolder> look_at_mlflow_run(const Path& folder);
bool is_mlflow_experiment(const Path& folder);

std::unique_ptr<MlflowStore> open_mlflow_folder(const Path& run);

}  // namespace trainsitter

#pragma once

#include "logs/trackers/mlflow_store.hpp"
#include "logs/trackers/sqlite.hpp"

namespace trainsitter {

// The SQLite file in which MLflow keeps all its runs, by default mlflow.db.
class MlflowDatabase {
 public:
  struct Run {
    std::string id;
    Time modified;
  };

  static Result<MlflowDatabase> open(const Path& file);

  // The newest that are not deleted, or else those with this id or name.
  Result<std::vector<Run>> runs(std::size_t most, const std::string& wanted = "") const;
  std::unique_ptr<MlflowStore> store_of(const std::string& id) const;

 private:
  MlflowDatabase(Path file, Sqlite sqlite) : file_{std::move(file)}, sqlite_{std::move(sqlite)} {}

  Path file_;
  Sqlite sqlite_;
};

}  // namespace trainsitter

#pragma once

#include <memory>

#include "logs/file_follower.hpp"
#include "logs/trackers/mlflow_store.hpp"
#include "logs/trackers/tracker_rows.hpp"
#include "logs/trackers/tracker_run.hpp"

namespace trainsitter {

// Reads one MLflow run from its start and then as it grows. MLflow keeps single points, so those of one step are
// gathered into a row.
class MlflowFollower {
 public:
  MlflowFollower(std::unique_ptr<MlflowStore> store, Interpreter& interpreter)
      : store_{std::move(store)}, rows_{interpreter} {}

  // The job was restarted, and logs to that run from now on.
  void continue_in(std::unique_ptr<MlflowStore> store);
  // Skips what an earlier job logged.
  void ignore_content_before(Time time);
  // Returns whether there was anything new.
  Result<bool> poll(const ReadObserver& observer);
  void settle();

  const TrackerRun& run() const { return run_; }

 private:
  void take(const MlflowPoint& point);
  void take_state(const MlflowState& state);
  void note_activity(Time time) { run_.last_active = std::max(run_.last_active.value_or(time), time); }

  std::unique_ptr<MlflowStore> store_;
  TrackerRows rows_;
  TrackerRun run_;
  std::optional<Time> ignored_before_;
  bool has_points_ = false;

  struct Metric {
    std::int64_t row = -1;  // The last that held it.
    bool has_steps = false;
  };
  StringMap<Metric> metrics_;
  TrackerRow row_;
  std::int64_t row_number_ = 0;
};

}  // namespace trainsitter

#include "logs/trackers/mlflow_follower.hpp"

#include <csignal>

#include "logs/event_reader.hpp"

namespace trainsitter {

void MlflowFollower::continue_in(std::unique_ptr<MlflowStore> store) {
  settle();
  store_ = std::move(store);
  run_ = {};
  has_points_ = false;
}

void MlflowFollower::ignore_content_before(Time time) {
  ignored_before_ = time;
  if (const auto state = store_->state(); state && state->started < time) store_->skip_present_points();
}

Result<bool> MlflowFollower::poll(const ReadObserver& observer) {
  // Before the points, so that a run which is seen to have ended has been read to its end.
  const auto state = store_->state();
  if (!state) return std::unexpected(state.error());
  run_.started = state->started;
  if (state->started) note_activity(*state->started);

  constexpr std::size_t points_per_piece = 4096;
  constexpr std::size_t bytes_per_point = 32;
  std::size_t points = 0;
  bool goes_on = true;
  const auto read = store_->read_points([&](const MlflowPoint& point) {
    take(point);
    return goes_on = ++points % points_per_piece != 0 || observer(points_per_piece * bytes_per_point);
  });
  if (!read) return std::unexpected(read.error());
  const bool had_ended = run_.end.has_value();
  if (goes_on) take_state(*state);
  return points > 0 || had_ended != run_.end.has_value();
}

void MlflowFollower::take(const MlflowPoint& point) {
  // MLflow's own readings of the machine, whose steps count its samples.
  if (point.name.starts_with(system_series_prefix)) return;
  if (!std::exchange(has_points_, true))
    store_->read_parameters([&](std::string_view name, std::string_view value) { rows_.take_setting(name, value); });
  auto found = metrics_.find(point.name);
  if (found == metrics_.end()) {
    if (metrics_.size() >= TrackerRow::max_values) return;
    found = metrics_.emplace(point.name, Metric{}).first;
  }
  Metric& metric = found->second;
  metric.has_steps |= point.step != 0;
  // A metric that is logged without a step gets 0 every time.
  const auto step = metric.has_steps || metric.row < 0 ? std::optional{point.step} : std::nullopt;
  if (step != row_.step || metric.row == row_number_) settle();

  const Time time = from_mlflow_time(point.milliseconds);
  note_activity(time);
  if (metric.has_steps) rows_.trust_steps();
  if (row_.values.empty()) row_.time = unix_seconds(time);
  row_.step = step;
  row_.values.push_back({found->first, point.value});
  metric.row = row_number_;
}

void MlflowFollower::settle() {
  rows_.take(row_);
  row_.values.clear();
  ++row_number_;
}

void MlflowFollower::take_state(const MlflowState& state) {
  using enum MlflowState::Status;
  if (state.status == running || state.ended < ignored_before_) return run_.end.reset();
  if (state.ended) note_activity(*state.ended);
  if (run_.end) return;
  settle();
  if (state.status == finished) {
    run_.end.emplace();
  } else if (state.status == failed) {
    run_.end = {{.status = 1}, "MLflow recorded the run as FAILED, and keeps none of its output"};
  } else {
    run_.end = {{.status = 128 + SIGTERM}, "MLflow recorded the run as KILLED"};
  }
}

}  // namespace trainsitter

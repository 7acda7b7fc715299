#include "query/curve_collector.hpp"

#include <cmath>

namespace trainsitter {

namespace {

bool ends_alike(const Curve& one, const Curve& other) {
  return !one.empty() && one.last()->value == other.last()->value;
}

std::string goal_name_of(const SourceAnalysis& source) { return source.judge().progress().goal.value_or(Goal{}).name; }

TrainingCurves with_goal(TrainingCurves curves, const std::map<std::string, Curve>& goals, const std::string& name) {
  const auto found = goals.find(name);
  if (found != goals.end() && !ends_alike(curves.validation_loss, found->second) &&
      !ends_alike(curves.loss, found->second))
    curves.goal = found->second;
  return curves;
}

}  // namespace

CurveCollector::CurveCollector(SourceAnalysis& source) {
  source.judge().set_observer(*this);
  source.interpreter().set_series_listener(
      [this](std::int64_t index, std::optional<Time> time, std::span<const SeriesValue> values) {
        constexpr SeriesId most = 512;
        for (const auto& [id, value] : values) {
          if (id >= most) continue;
          if (id >= series_.size()) series_.resize(id + 1);
          series_[id].drop_from(index);
          series_[id].add({index, time, value});
        }
      });
}

void CurveCollector::on_loss_chosen(const LossChoice& choice) {
  if (!choice.continues) curves_ = {};
  if (!choice.continues) earlier_trials_.clear();
  paced_from_.reset();
}

void CurveCollector::on_next_trial() {
  earlier_trials_.emplace_back(std::exchange(curves_, {}), std::exchange(goals_, {}));
  paced_from_.reset();
}

void CurveCollector::on_reading(const Reading& reading) {
  last_ = {reading.position.index, reading.time};
  if (reading.rewound) {
    for (Curve* curve : {&curves_.loss, &curves_.validation_loss, &curves_.grad_norm, &curves_.pace})
      curve->drop_from(*last_.index);
    paced_from_.reset();
  }
  if (reading.loss) curves_.loss.add({last_.index, last_.time, *reading.loss});
  if (reading.grad_norm) curves_.grad_norm.add({last_.index, last_.time, *reading.grad_norm});
  if (!reading.time) {
    if (reading.stated_step_time) curves_.pace.add({last_.index, last_.time, reading.stated_step_time->count()});
    return;
  }
  if (!paced_from_ || last_.time < paced_from_->time) paced_from_ = last_;
  const double seconds = (*last_.time - *paced_from_->time).count();
  // Stamps in whole seconds need longer to give a pace.
  if (last_.index <= paced_from_->index || seconds < (seconds == std::floor(seconds) ? 5 : 0.2)) return;
  curves_.pace.add({last_.index, last_.time, seconds / static_cast<double>(*last_.index - *paced_from_->index)});
  paced_from_ = last_;
}

void CurveCollector::on_metric(const Metric& metric, double value) {
  constexpr std::size_t most = 256;
  if (metric.goal_fit <= 0 || (goals_.size() == most && !goals_.contains(metric.name))) return;
  Curve& curve = goals_[metric.name];
  curve.drop_from(last_.index.value_or(0));
  curve.add({last_.index.value_or(0), last_.time, value});
}

void CurveCollector::on_validation_loss(double loss) {
  if (last_.index) curves_.validation_loss.add({last_.index, last_.time, loss});
}

std::vector<TrainingCurves> CurveCollector::earlier_trials(const SourceAnalysis& source) const {
  std::vector<TrainingCurves> all;
  all.reserve(earlier_trials_.size());
  for (const auto& [curves, goals] : earlier_trials_) all.push_back(with_goal(curves, goals, goal_name_of(source)));
  return all;
}

TrainingCurves CurveCollector::curves(const SourceAnalysis& source, bool has_all) const {
  constexpr std::size_t most_others = 8;
  const std::string goal = goal_name_of(source);
  TrainingCurves curves = with_goal(curves_, goals_, goal);
  for (SeriesId id = 0; id < series_.size() && (has_all || curves.others.size() < most_others); ++id) {
    const SeriesSummary& series = source.interpreter().series().all()[id];
    const Curve& curve = series_[id];
    if (curve.empty() || (series.points < 3 && !has_all) || series.name == source.judge().loss_series() ||
        is_one_of(series.name, {"epoch", "step", goal}))
      continue;
    if (ends_alike(curves.grad_norm, curve) || ends_alike(curves.validation_loss, curve) ||
        (std::isnan(series.last) && series.name.contains("norm")))
      continue;
    const std::vector<Point> points = curve.points();
    if (has_all || std::ranges::any_of(points, [&](const Point& point) { return point.value != points[0].value; }))
      curves.others[series.name] = curve;
  }
  return curves;
}

}  // namespace trainsitter

#include "judge/numbers/goal_tracker.hpp"

#include <cmath>

namespace trainsitter {

void GoalTracker::take(const Metric& metric, std::int64_t index, double value,
                       const std::optional<Position>& position) {
  if (metric.goal_fit <= 0 || !std::isfinite(value)) return;
  auto found = candidates_.find(metric.name);
  if (found == candidates_.end()) {
    const Candidate fresh{.goal = {metric.name, metric.direction},
                          .fit = metric.goal_fit,
                          .is_validation = metric.is_validation,
                          .order = candidates_.size()};
    found = candidates_.emplace(metric.name, fresh).first;
  }
  Candidate& candidate = found->second;
  const bool is_same_point = candidate.is_validation && index == candidate.index && position && candidate.position &&
                             position->index == candidate.position->index;
  if (!is_same_point) candidate.close_point();
  candidate.index = index;
  candidate.position = position;
  candidate.sum += value;
  ++candidate.batches;
}

void GoalTracker::Candidate::close_point() {
  if (batches == 0) return;
  goal.last = std::exchange(sum, 0) / static_cast<double>(std::exchange(batches, 0));
  if (points++ == 0) goal.first = goal.last;
  if (!goal.direction) return;
  const double sign = goal.direction == Direction::min ? 1 : -1;
  // Each evaluation is of a model that could have been kept.
  const bool is_best = is_validation ? !goal.best || sign * goal.last < sign * *goal.best : level.add(sign * goal.last);
  if (is_best) goal.best_at = position;
  if (is_best && is_validation) goal.best = goal.last;
  if (!is_validation) goal.best = sign * *level.best();
}

std::optional<Goal> GoalTracker::goal() const {
  const auto standing = [](const auto& entry) {
    const Candidate& one = entry.second;
    return std::tuple{one.fit >= chosen_goal_fit, one.points > 0, one.fit, -static_cast<std::int64_t>(one.order)};
  };
  const auto best = std::ranges::max_element(candidates_, {}, standing);
  if (best == candidates_.end()) return std::nullopt;
  Candidate chosen = best->second;
  chosen.close_point();
  return chosen.goal;
}

}  // namespace trainsitter

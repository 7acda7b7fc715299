#include "judge/numbers/goal_tracker.hpp"

#include <cmath>

namespace trainsitter {

void GoalTracker::take(const Metric& metric, double value, const std::optional<Position>& position) {
  if (metric.goal_fit <= 0 || !std::isfinite(value)) return;
  auto found = candidates_.find(metric.name);
  if (found == candidates_.end()) {
    const Candidate fresh{{metric.name, metric.direction, value}, metric.goal_fit, candidates_.size()};
    found = candidates_.emplace(metric.name, fresh).first;
  }
  Goal& goal = found->second.goal;
  BestLevel& level = found->second.level;
  ++found->second.points;
  goal.last = value;
  if (!goal.direction) return;
  const double sign = goal.direction == Direction::min ? 1 : -1;
  // Each evaluation is of a model that could have been kept.
  const bool is_best = metric.is_validation ? !goal.best || sign * value < sign * *goal.best : level.add(sign * value);
  if (is_best) goal.best_at = position;
  if (is_best && metric.is_validation) goal.best = value;
  if (!metric.is_validation) goal.best = sign * *level.best();
}

std::optional<Goal> GoalTracker::goal() const {
  const auto standing = [](const auto& entry) {
    const Candidate& one = entry.second;
    return std::tuple{one.fit >= chosen_goal_fit, one.points > 1, one.fit, -static_cast<std::int64_t>(one.order)};
  };
  const auto best = std::ranges::max_element(candidates_, {}, standing);
  return best == candidates_.end() ? std::nullopt : std::optional{best->second.goal};
}

}  // namespace trainsitter

#include "judge/numbers/reward_collapse.hpp"

#include <cmath>

#include "base/units.hpp"

namespace trainsitter {

void Level::add(double value) {
  recent_.push(value);
  now_ = median(recent_.last(width));
  if (++count_ <= width) start_ = now_;
}

double Level::earlier() const {
  std::vector<double> values = recent_.last();
  values.resize(std::max(values.size(), 3 * width) - 2 * width);
  return median(std::move(values));
}

double Level::noise(std::size_t lag) const {
  double sum = 0;
  for (std::size_t age = lag; age < recent_.size(); ++age) sum += std::abs(recent_.ago(age - lag) - recent_.ago(age));
  return sum / static_cast<double>(std::max(recent_.size(), lag + 1) - lag);
}

void RewardCollapseDetector::judge(const Metric& metric, double value, const Position& position) {
  Series* series = &reward_;
  if (metric.role == MetricRole::kl) series = &kl_;
  if (metric.role == MetricRole::entropy) series = &entropy_;
  if (metric.role == MetricRole::response_length) series = &length_;
  if (series->name.empty()) series->name = metric.name;
  if (series->name != metric.name || !std::isfinite(value)) return;
  series->level.add(value);
  if (series == &reward_) return judge_reward(position);
  if (series->level.is_known() && reward_.level.is_known()) judge_sign(metric.role, *series, position);
}

bool RewardCollapseDetector::reward_holds_its_gain() const {
  const Level& level = reward_.level;
  return level.now() - level.start() > std::max(level.noise(), 0.5 * (*best_ - level.start()));
}

void RewardCollapseDetector::judge_reward(const Position& position) {
  const Level& level = reward_.level;
  if (level.count() < Level::width + 3) return;
  if (!best_ || level.now() > *best_) {
    best_ = level.now();
    best_at_ = position;
    if (raised_over_ == MetricRole::reward) collapse_.withdraw();
  }
  const double gain = *best_ - level.start();
  const double fall = *best_ - level.now();
  // A moving mean is smooth from one reading to the next, and yet it wanders.
  if (fall <= 0.3 * std::abs(*best_)) noise_at_best_ = level.noise(std::clamp<std::size_t>(level.count() / 8, 1, 32));
  // A reward made of penalties falls at first, as episodes grow longer.
  const bool had_something = *best_ > 0 || gain > 3 * noise_at_best_;
  const bool is_low =
      had_something && fall >= 0.75 * gain && fall > 3 * noise_at_best_ && fall > 0.6 * std::abs(*best_);
  low_in_a_row_ = is_low ? low_in_a_row_ + 1 : 0;
  if (low_in_a_row_ <= Level::width) fell_to_ = level.now();
  if (collapse_.is_open() && raised_over_ == MetricRole::reward && fall < 0.5 * (*best_ - calm_level_))
    collapse_.clear(fmt::format("back to {} at {}", format_number(level.now()), describe(position)), Severity::info);
  if (low_in_a_row_ < std::clamp<std::size_t>(level.count() / 10, 6, 200) || collapse_.is_open()) return;
  if (level.now() > fell_to_ + level.noise()) return;  // It climbs again, as on a harder task.
  calm_level_ = level.now();
  raise(
      MetricRole::reward, best_at_, fmt::format("The reward has fallen since {}, and stays down.", describe(best_at_)),
      fmt::format("{} was {} at first and {} at its best, and is {} at {}", reward_.name, format_number(level.start()),
                  format_number(*best_), format_number(level.now()), describe(position)));
}

void RewardCollapseDetector::judge_sign(MetricRole role, const Series& series, const Position& position) {
  const Level& level = series.level;
  if (collapse_.is_open()) {
    const bool is_calm = role == MetricRole::kl ? level.now() < 10 * calm_level_ : level.now() > calm_level_ / 4;
    if (raised_over_ == role && is_calm)
      collapse_.clear(fmt::format("back to {} at {}", format_number(level.now()), describe(position)), Severity::info);
    return;
  }
  const char* what = nullptr;
  if (role == MetricRole::kl) {
    // Summed over a response, it is in the tens in a healthy run.
    if (level.now() > (reward_holds_its_gain() ? 200 : 10) && level.now() > 100 * std::abs(level.earlier()))
      what = "The KL divergence has exploded";
  } else if (level.start() > 0 && !reward_holds_its_gain()) {
    constexpr double few_tokens = 16;
    if (role == MetricRole::entropy && std::abs(level.now()) < level.start() / 100)
      what = "The policy's entropy has gone to nothing";
    if (role == MetricRole::response_length && level.now() < std::min(few_tokens, level.start() / 10))
      what = "The responses have shrunk to nothing";
  }
  if (what == nullptr) return;
  calm_level_ = role == MetricRole::kl ? std::abs(level.earlier()) : level.start();
  raise(role, position, fmt::format("{} by {}.", what, describe(position)),
        fmt::format("{} went from {} to {}; {} from {} to {}", series.name, format_number(calm_level_),
                    format_number(level.now()), reward_.name, format_number(reward_.level.start()),
                    format_number(reward_.level.now())));
}

void RewardCollapseDetector::raise(MetricRole role, const Position& since, std::string message, std::string evidence) {
  raised_over_ = role;
  collapse_.raise({.kind = FindingKind::reward_collapse,
                   .severity = Severity::warning,
                   .step = since.step(),
                   .message = std::move(message),
                   .evidence = std::move(evidence),
                   .advice = fmt::format("Look at what the policy produces now. Go back to a checkpoint from about {}, "
                                         "with a lower learning rate or a stronger KL penalty.",
                                         describe(best_at_))});
}

// A value loss rises with the reward. One that had fallen, and climbs while the reward gains nothing, has diverged.
void RewardCollapseDetector::judge_loss(double loss, const Position& position) {
  loss_.add(loss);
  if (!loss_.is_known() || !reward_.level.is_known()) return;
  if (!lowest_loss_ || loss_.now() < *lowest_loss_) {
    lowest_loss_ = loss_.now();
    reward_at_lowest_loss_ = reward_.level.now();
  }
  const bool had_fallen = *lowest_loss_ > 0 && loss_.start() > 2 * *lowest_loss_;
  const bool is_high = had_fallen && loss_.now() > 2 * loss_.start() && loss_.now() > 10 * loss_.noise();
  if (climb_.is_open() && loss_.now() < loss_.start())
    climb_.clear(fmt::format("back to {} at {}", format_number(loss), describe(position)), Severity::info);
  if (!is_high || climb_.is_open() || reward_.level.now() > reward_at_lowest_loss_ + reward_.level.noise()) return;
  climb_.raise({.kind = FindingKind::divergence,
                .severity = Severity::warning,
                .step = position.step(),
                .message = "The loss has climbed far above its start, and the reward has gained nothing by it.",
                .evidence = fmt::format("loss {} at first, {} at its lowest and {} at {}", format_number(loss_.start()),
                                        format_number(*lowest_loss_), format_number(loss_.now()), describe(position)),
                .advice = "Go back to a checkpoint from before the climb, with a lower learning rate."});
}

void RewardCollapseDetector::rewind(const Position& position) {
  for (Incident* incident : {&collapse_, &climb_}) incident->clear("the run went back to " + describe(position));
  reward_ = kl_ = entropy_ = length_ = {};
  loss_ = {};
  best_ = lowest_loss_ = std::nullopt;
  low_in_a_row_ = 0;
}

}  // namespace trainsitter

#include "judge/numbers/number_detectors.hpp"

namespace trainsitter {

void NumberDetectors::judge(const Reading& reading) {
  const Position& position = reading.position;
  if (reading.rewound) {
    rising_.rewind(position);
    grad_norm_.rewind(position);
    trend_.rewind(position);
    reward_.rewind(position);
  }
  non_finite_.judge(reading);
  if (!reading.loss || has_broken_loss(reading)) return;

  const double loss = *reading.loss;
  // One negative reading may be an accident, and is forgotten in time.
  negatives_ += loss < 0 ? 1 : 0;
  wanders_for_ = loss < 0 ? 64 : std::max<std::int64_t>(0, wanders_for_ - 1);
  wanders_ |= negatives_ >= 3;
  const bool wanders = wanders_ || wanders_for_ > 0;
  zero_.judge(loss, position, wanders);
  not_learning_.judge(reading, wanders);
  if (beside_reward_) reward_.judge_loss(loss, position);
  if (reading.grad_norm && std::isfinite(*reading.grad_norm)) grad_norm_.judge(*reading.grad_norm, position);
  if (wanders && !fixed_spike_limit_) {
    exploding_.judge(loss, position);
  } else if (loss > 0) {
    rising_.judge(loss, reading);
    trend_.judge(loss, position);
    lost_weights_.judge(loss, reading);
  }
}

void NumberDetectors::judge_metric(const Metric& metric, double value, const Position& position) {
  if (metric.is_validation || metric.role == MetricRole::none || metric.role == MetricRole::score) return;
  if (metric.role < MetricRole::loss_part) return reward_.judge(metric, value, position);
  if (!wanders_) not_learning_.judge_part(metric, value, position);
}

void NumberDetectors::judge_validation(double loss, const Position& position) {
  non_finite_.judge_validation(loss, position);
  if (std::isfinite(loss) && !wanders_) trend_.add_validation(loss, position);
}

}  // namespace trainsitter

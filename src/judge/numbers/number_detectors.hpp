#pragma once

#include "judge/numbers/exploding_loss.hpp"
#include "judge/numbers/grad_norm.hpp"
#include "judge/numbers/learning_trend.hpp"
#include "judge/numbers/lost_weights.hpp"
#include "judge/numbers/non_finite.hpp"
#include "judge/numbers/not_learning.hpp"
#include "judge/numbers/reward_collapse.hpp"
#include "judge/numbers/rising_loss.hpp"
#include "judge/numbers/zero_loss.hpp"

namespace trainsitter {

// The detectors that judge one loss, and which of them see which reading.
class NumberDetectors {
 public:
  NumberDetectors(FindingBook& book, const Limits& limits, const LossChoice& choice)
      : non_finite_{book},
        zero_{book},
        rising_{book, limits, choice.on_bar},
        exploding_{book},
        grad_norm_{book, limits},
        trend_{book},
        not_learning_{book},
        reward_{book},
        lost_weights_{book},
        beside_reward_{choice.beside_reward},
        wanders_{choice.wanders},
        fixed_spike_limit_{limits.spike_factor.has_value()} {}

  void judge(const Reading& reading);
  void judge_validation(double loss, const Position& position);
  void judge_metric(const Metric& metric, double value, const Position& position);
  void note_resume() { lost_weights_.note_resume(); }
  void finish() { trend_.close_evaluation(); }

  bool rise_lasts() const { return rising_.lasts() || exploding_.lasts(); }
  NonFiniteDetector& non_finite() { return non_finite_; }
  const NonFiniteDetector& non_finite() const { return non_finite_; }

 private:
  NonFiniteDetector non_finite_;
  ZeroLossDetector zero_;
  RisingLossDetector rising_;
  ExplodingLossDetector exploding_;
  GradNormDetector grad_norm_;
  LearningTrend trend_;
  NotLearningDetector not_learning_;
  RewardCollapseDetector reward_;
  LostWeightsDetector lost_weights_;
  bool beside_reward_;
  bool wanders_;
  bool fixed_spike_limit_;
  std::int64_t negatives_ = 0;
  std::int64_t wanders_for_ = 0;
};

}  // namespace trainsitter

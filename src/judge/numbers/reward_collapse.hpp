#pragma once

#include "base/window.hpp"
#include "judge/finding_book.hpp"
#include "model/reading.hpp"

namespace trainsitter {

// A series of a policy's training: where it began, and where it is.
class Level {
 public:
  static constexpr std::size_t width = 5;

  void add(double value);
  bool is_known() const { return count_ >= 2 * width; }
  std::size_t count() const { return count_; }
  double start() const { return start_; }
  double now() const { return now_; }
  // Before the last two levels' readings.
  double earlier() const;
  double noise(std::size_t lag = 1) const;

 private:
  Window<double, 128> recent_;
  std::size_t count_ = 0;
  double start_ = 0;
  double now_ = 0;
};

// Reinforcement learning that has broken down, which its loss does not show.
class RewardCollapseDetector {
 public:
  explicit RewardCollapseDetector(FindingBook& book) : collapse_{book}, climb_{book} {}

  void judge(const Metric& metric, double value, const Position& position);
  // For a loss that may or may not be meant to fall.
  void judge_loss(double loss, const Position& position);
  void rewind(const Position& position);

 private:
  struct Series {
    std::string name;
    Level level;
  };

  void judge_reward(const Position& position);
  void judge_sign(MetricRole role, const Series& series, const Position& position);
  bool reward_holds_its_gain() const;
  void raise(MetricRole role, const Position& since, std::string message, std::string evidence);

  Incident collapse_;
  MetricRole raised_over_ = MetricRole::none;
  double calm_level_ = 0;
  Series reward_;
  Series kl_;
  Series entropy_;
  Series length_;
  std::optional<double> best_;
  double noise_at_best_ = 0;
  double fell_to_ = 0;
  Position best_at_;
  std::size_t low_in_a_row_ = 0;

  Incident climb_;
  Level loss_;
  std::optional<double> lowest_loss_;
  double reward_at_lowest_loss_ = 0;
};

}  // namespace trainsitter

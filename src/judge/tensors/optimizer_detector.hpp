#pragma once

#include <map>

#include "judge/finding_book.hpp"
#include "model/tensor_looks.hpp"

namespace trainsitter {

// Finds optimizers that change no weight, gradients that are never cleared, and parameters that are left untrained.
class OptimizerDetector {
 public:
  explicit OptimizerDetector(FindingBook& book) : book_{book} {}

  void judge(const OptimizerLook& look);
  void begin_attempt();

 private:
  struct History {
    explicit History(FindingBook& book)
        : still{book}, uncleared{book}, without_gradient{book}, rounded_away{book}, without_optimizer{book} {}

    std::optional<std::int64_t> still_since;  // The look since which no weight has changed.
    bool is_still = false;
    std::optional<double> rate;
    std::optional<double> moving_rate;  // The highest at which weights have changed.
    int kept_in_a_row = 0;
    Incident still, uncleared, without_gradient, rounded_away, without_optimizer;
  };

  void judge_stillness(History& history, const OptimizerLook& look, bool is_warming_up);
  static void judge_clearing(History& history, const OptimizerLook& look);
  void judge_parameters(History& history, const OptimizerLook& look, bool is_warming_up);
  bool another_trains(const OptimizerLook& look) const;

  FindingBook& book_;
  std::map<std::pair<std::string, std::int64_t>, History> histories_;  // By process and optimizer.
};

}  // namespace trainsitter

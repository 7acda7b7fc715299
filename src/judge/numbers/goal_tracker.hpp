#pragma once

#include <map>

#include "judge/numbers/best_level.hpp"
#include "model/verdict.hpp"

namespace trainsitter {

// Follows each series that may be what the run is for, and chooses among them when asked.
class GoalTracker {
 public:
  // `position` is where the training stood, if it had begun.
  void take(const Metric& metric, double value, const std::optional<Position>& position);
  std::optional<Goal> goal() const;

 private:
  struct Candidate {
    Goal goal;
    double fit = 0;
    std::size_t order = 0;
    BestLevel level;
    std::int64_t points = 0;
  };

  std::map<std::string, Candidate, std::less<>> candidates_;
};

}  // namespace trainsitter

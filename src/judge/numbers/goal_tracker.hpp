#pragma once

#include <map>

#include "judge/numbers/best_level.hpp"
#include "model/verdict.hpp"

namespace trainsitter {

// Follows each series that may be what the run is for, and chooses among them when asked.
class GoalTracker {
 public:
  // `index` is the point's own place, and `position` where the training stood, if it had begun.
  void take(const Metric& metric, std::int64_t index, double value, const std::optional<Position>& position);
  std::optional<Goal> goal() const;

 private:
  struct Candidate {
    Goal goal;
    double fit = 0;
    bool is_validation = false;
    std::size_t order = 0;
    BestLevel level;
    std::int64_t points = 0;
    // The batches of one evaluation make one point.
    std::int64_t index = 0;
    std::optional<Position> position;
    double sum = 0;
    std::int64_t batches = 0;

    void close_point();
  };

  std::map<std::string, Candidate, std::less<>> candidates_;
};

}  // namespace trainsitter

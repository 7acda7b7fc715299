#pragma once

#include "model/limits.hpp"
#include "model/run_snapshot.hpp"

namespace trainsitter {

// The job has gone without a step for long enough to be looked into.
bool is_overdue(const TrainingStatus& training, Time now);

// When to read a job's threads: seldom while it steps, to learn what goes on in the background, and closely while a
// step is overdue.
class LookSchedule {
 public:
  enum class Look : std::uint8_t { none, routine, close };

  // Call it each second. `overdue_since` names the silence, if there is one.
  Look take_due(bool has_stepped, std::optional<Time> overdue_since, Time now);

 private:
  std::optional<Time> next_routine_;
  int routine_looks_ = 0;
  Time next_close_;
};

}  // namespace trainsitter

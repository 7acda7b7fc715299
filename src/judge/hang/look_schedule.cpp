#include "judge/hang/look_schedule.hpp"

namespace trainsitter {

bool is_overdue(const TrainingStatus& training, Time now) {
  const Seconds usual = std::max(Seconds{20}, 2 * training.usual_interval.value_or(Seconds{0}));
  return now - training.last_progress > (training.has_stepped ? usual : Seconds{120});
}

LookSchedule::Look LookSchedule::take_due(bool has_stepped, std::optional<Time> overdue_since, Time now) {
  if (!has_stepped) {
    next_routine_.reset();
    routine_looks_ = 0;
  }
  if (overdue_since) {
    if (now < next_close_) return Look::none;
    // A long evaluation is looked at less and less often.
    next_close_ = now + std::clamp((now - *overdue_since) / 20, Seconds{1.9}, Seconds{30});
    return Look::close;
  }
  next_close_ = now;
  if (has_stepped && !next_routine_) next_routine_ = now + Seconds{1.9};
  if (!next_routine_ || now < *next_routine_) return Look::none;
  next_routine_ = now + Seconds{++routine_looks_ == 1 ? 18 : 300};
  return Look::routine;
}

}  // namespace trainsitter

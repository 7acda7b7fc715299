#include "model/job_control.hpp"

namespace trainsitter {

bool Onset::comes_after(const CheckpointReport& checkpoint) const {
  if (checkpoint.written < std::min(stage_began, time)) return true;
  if (checkpoint.stored_step > 0 && checkpoint.stored_step <= reached + reached / 10 + 1)
    return checkpoint.stored_step < step;
  const bool is_early = checkpoint.written < time;
  // The number in a name may be a date, a count of samples or an epoch that does not say so.
  const bool counts_steps = checkpoint.step && !checkpoint.counts_epochs && *checkpoint.step >= step / 10 &&
                            *checkpoint.step <= reached + reached / 10 + 1;
  return counts_steps ? *checkpoint.step < step : is_early;
}

}  // namespace trainsitter

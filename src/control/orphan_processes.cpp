#include "control/orphan_processes.hpp"

#include <algorithm>
#include <utility>

namespace trainsitter {

bool OrphanProcesses::still_train(const TreeUsage& usage, const Training& training) {
  if (usage.processes == 0) return false;
  const Time now = usage.time;
  if (usage.processes < std::exchange(processes_, usage.processes)) last_departure_ = now;
  if (!before_) before_ = usage;
  if (now - before_->time >= Seconds{1}) {
    const TreeLoad load = load_between(*std::exchange(before_, usage), usage);
    constexpr double working_cores = 0.05;
    // Daemons write too, so writing counts only for a job whose steps go where we cannot see them.
    const bool writes = !training.last_step && load.written_bytes_per_second > 0;
    if (load.cpu_cores >= working_cores || writes || usage.stopped_processes > 0) last_sign_ = now;
  }

  // Output that the launcher's own last moments left in the pipe does not count.
  if (training.last_step > launcher_ended_ + Seconds{0.5}) {
    last_sign_ = std::max(last_sign_, *training.last_step);
    // Whatever took that step is still there, so it is slow or stalled, and not done.
    const bool trainer_remains = last_departure_ < *training.last_step - Seconds{2};
    if (trainer_remains && !training.finished) return true;
  }
  const bool step_is_due =
      training.last_step && !training.finished && now - *training.last_step < 2.5 * training.interval;
  return step_is_due || now - last_sign_ < grace;
}

}  // namespace trainsitter

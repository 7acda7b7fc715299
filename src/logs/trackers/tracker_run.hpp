#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/clock.hpp"
#include "model/failure.hpp"

namespace trainsitter {

// What W&B or MLflow knows of a run besides its numbers.
struct TrackerRun {
  struct End {
    JobExit exit;
    std::string evidence;  // In the tracker's own terms.
  };

  std::optional<Time> started;
  std::optional<Time> last_active;
  std::optional<End> end;
  Seconds write_delay{0};  // How long the tracker may keep a reading to itself.

  bool ended_well() const { return end && end->exit.status == 0; }
};

// W&B writes a new file each time that a job is launched. This is what carries over from one to the next.
struct WandbRun : TrackerRun {
  bool reads_console = false;   // The readings are taken from what the job printed, and not from the history.
  std::int64_t first_step = 0;  // Of the file that is being read, if its count begins at 0.
  std::int64_t next_step = 0;   // 0 if the steps are not a count of calls.
};

}  // namespace trainsitter

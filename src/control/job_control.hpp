#pragma once

#include "control/run/messages.hpp"
#include "model/run_snapshot.hpp"

namespace trainsitter {

class Supervisor;

// A supervisor's hold on a job, whether we have launched it or come to it later.
class JobControl {
 public:
  virtual ~JobControl() = default;

  // Waits until `until` at most, and tells the supervisor of the job's output, starts and ends. Returns false if we
  // are to stop watching.
  virtual bool wait(Supervisor& supervisor, Time until) = 0;
  // During long work of the supervisor's.
  virtual void keep_waiting() {}
  virtual void take_progress(const TrainingStatus& training) = 0;
  // Adds what only this kind of job knows.
  virtual void complete(Verdict& verdict) const = 0;

  // `grounds` come back with the job's end, in case this process does not live to see it.
  virtual void stop(Haste haste, std::string_view grounds) = 0;
  // For how long a SIGTERM to us is to be kept from the job. With 0, one that is being kept goes on.
  virtual void defer_sigterm(Seconds /*grace*/) {}
  virtual bool can_restart() const = 0;
  virtual void restart(const Restart& restart) = 0;
};

}  // namespace trainsitter

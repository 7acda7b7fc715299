#pragma once

#include <set>

#include "host/process_tree.hpp"
#include "model/job_control.hpp"
#include "scheduler/scontrol.hpp"

namespace trainsitter {

// Sees to it that the steps of an attempt have left every node. srun may exit before they do.
class StepDrain {
 public:
  explicit StepDrain(std::string job) : job_{std::move(job)} {}

  void note_launchers(const ProcessTree& job);
  // Call it until the steps are no longer leaving. It never waits. `steps_seen` are known to be the attempt's.
  Departure look(std::span<const std::string> steps_seen, Time now, std::vector<Note>& notes);
  void begin_attempt() { attempt_ = {}; }

 private:
  Departure take_steps(std::span<const std::string> left, Time now, std::vector<Note>& notes);
  bool is_ours(const SlurmStep& step, std::span<const std::string> steps_seen) const;

  struct OfAttempt {
    std::set<int> srun_pids;
    std::optional<Time> began;
    Time next_question;
    SlurmAnswer job;
    SlurmAnswer steps;
    bool has_cancelled = false;
    int failures = 0;
  };

  std::string job_;
  OfAttempt attempt_;
};

}  // namespace trainsitter

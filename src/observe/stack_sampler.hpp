#pragma once

#include <list>
#include <set>

#include "host/job_roles.hpp"
#include "host/py_spy.hpp"
#include "model/run_snapshot.hpp"

namespace trainsitter {

// Keeps the stacks of the thread that trains, and a table of their frames.
void fill_recording(StackRecording& recording, const StacksByThread& all, const StacksByThread& with_gil);

// Samples the Python stacks of one machine's trainers and loader workers, for some seconds now and then.
class StackSampler {
 public:
  struct Job {
    const ProcessTree& tree;
    const ProcessRoles& roles;
    const TrainingStatus& training;
    const Moment* latest = nullptr;
    Seconds clock_offset{0};  // From our clock to the supervisor's.
  };

  // Requests come in `run`, and the samples are kept in `folder`. Both may be empty.
  StackSampler(Path run, Path folder, bool begins_at_once = false);

  // Call it each second.
  void tick(const Job& job, Time now);
  // Takes what has been sampled so far.
  void finish(Time now);
  const StackSamples& samples() const { return samples_; }

 private:
  struct Target {
    pid_t pid = 0;
    StackRecording recording;
    std::optional<Seconds> active_at_first;
    std::optional<PySpyRecorder> all;
    std::optional<PySpyRecorder> with_gil;

    bool has_ended() { return all->has_ended() && (!with_gil || with_gil->has_ended()); }
  };

  void begin(const Job& job, Seconds longest, Time now);
  std::vector<pid_t> trainers_in_turn(const Job& job);
  void add_target(pid_t pid, StackRecording recording, const PySpyRecorder::Options& options);
  void follow(const Job& job, Time now);
  void collect(Time now);
  void thin_out();

  Path run_;
  Path folder_;
  StackSamples samples_;
  std::optional<Time> answered_;
  bool is_asked_;
  std::optional<Time> stepping_since_;
  Time next_;
  std::size_t turn_ = 0;
  std::set<pid_t> with_torch_;  // The map of a large process is dear to read.

  std::list<Target> targets_;
  Time began_;
  Time deadline_;
  std::optional<std::int64_t> first_position_;
};

}  // namespace trainsitter

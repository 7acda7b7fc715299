#pragma once

#include "control/job_control.hpp"
#include "control/orphan_processes.hpp"
#include "control/run/front_link.hpp"
#include "control/run/inherited_streams.hpp"
#include "control/run_recorder.hpp"
#include "control/tree_stopper.hpp"

namespace trainsitter {

// A job that `run` has launched, as the watcher knows it through the front. If the front is killed, this takes over
// the job's output and sees the attempt to its end.
class LaunchedJob final : public JobControl {
 public:
  // `is_stand_in`: the job only waits for the script that has started us, which is never signalled.
  LaunchedJob(const JobStart& start, FrontLink& front, RunRecorder& recorder, bool is_stand_in)
      : job_{start.job},
        front_{front},
        recorder_{recorder},
        streams_{InheritedStreams::of_watcher(start.streams)},
        is_stand_in_{is_stand_in} {}

  bool wait(Supervisor& supervisor, Time until) override;
  void keep_waiting() override { front_.keep_waiting(); }
  void take_progress(const TrainingStatus& training) override;
  void complete(Verdict& verdict) const override;

  void stop(Haste haste, std::string_view grounds) override;
  void defer_sigterm(Seconds grace) override { front_.tell(MessageType::grace, std::to_string(grace.count())); }
  bool can_restart() const override { return !front_.is_closed(); }
  void restart(const Restart& restart) override { front_.tell(MessageType::restart, encode(restart)); }

  // Something left behind may still write, and would die of a broken pipe if nobody read.
  void drain_what_is_left();

 private:
  void take_messages(Supervisor& supervisor);
  void take_output(Supervisor& supervisor, const MessageHeader& header, std::string_view bytes);
  void take_end(Supervisor& supervisor, const JobEnd& end);
  void note_gap(Supervisor& supervisor, std::uint64_t bytes);
  void stand_in_for_front(Supervisor& supervisor, Time until);

  ProcessId job_;
  FrontLink& front_;
  RunRecorder& recorder_;
  InheritedStreams streams_;
  bool is_stand_in_;
  OrphanProcesses::Training training_;
  std::chrono::steady_clock::time_point last_message_;
  Time next_redraw_by_;  // Set only when all has been read.
  bool is_stop_ordered_ = false;
  bool mentioned_flood_ = false;
  bool mentioned_gap_ = false;

  // These serve once the front is gone.
  std::optional<ProcessTree> tree_;
  std::optional<TreeStopper> stopper_;
  std::optional<OrphanProcesses> orphans_;
};

}  // namespace trainsitter

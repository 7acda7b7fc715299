#pragma once

#include "control/run/messages.hpp"
#include "control/setup_recorder.hpp"
#include "observe/run_observer.hpp"

namespace trainsitter {

// Keeps a run's record and journal in step with what happens to it.
class RunRecorder {
 public:
  // Carries on with the stored record if a watcher has been before, in this allocation or an earlier one.
  RunRecorder(Path folder, RunRecord record, const JobStart& start);

  RunWriter& writer() { return writer_; }
  ProcessId watcher() const { return {record_.watcher.pid, record_.watcher.start_ticks}; }

  void note(std::string action, std::string message);
  void update(const RunSnapshot& run, std::span<const Finding> findings, const RunObserver& observer);
  const Path& folder() const { return folder_; }
  const RunRecord& record() const { return record_; }
  std::span<const Attempt> earlier_attempts() const {
    return std::span{record_.attempts}.first(record_.attempts.size() - 1);
  }
  // Those that depend on the clock or the machine are raised anew if they still hold. Returns the last id used.
  std::int64_t close_findings_of_last_watcher(std::string_view why);

  void begin_attempt(int number, int pid, Time now);
  void note_checkpoint(const std::optional<CheckpointReport>& checkpoint);
  void end_attempt(std::optional<int> exit_status, const std::optional<Failure>& failure, const RunObserver& observer,
                   Time now);
  void close(RunState state, std::optional<int> exit_status, const Verdict& verdict, const RunObserver& observer,
             Time now);

 private:
  void take_up(const RunRecord& fresh, const JobStart& start);
  void take_measurements(const RunObserver& observer);
  void write(Time now);

  Path folder_;
  RunRecord record_;
  RunWriter writer_;
  std::optional<SetupRecorder> setup_;
  Time written_;
};

}  // namespace trainsitter

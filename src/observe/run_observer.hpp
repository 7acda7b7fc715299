#pragma once

#include "host/oom_counter.hpp"
#include "model/job_control.hpp"
#include "observe/checkpoint_verifier.hpp"
#include "observe/flight_collector.hpp"
#include "observe/load_sampler.hpp"
#include "observe/node_exchange.hpp"
#include "observe/reading_sources.hpp"
#include "observe/stack_sampler.hpp"
#include "observe/stop_signals.hpp"
#include "observe/tree_inspector.hpp"

namespace trainsitter {

struct ObserverOptions {
  SourceOptions sources;
  Path folder;  // The run's, or empty.
  Path disk;    // Where the job's output takes up space.
  CheckpointOptions checkpoints;
  CheckpointOwner owner;         // Its folder is the one above.
  bool sees_start = false;       // The job has only just been started.
  bool samples_at_once = false;  // Its stacks, without waiting for a step.
};

// Polls everything that can be read of a live job, and gives it as snapshots. It decides nothing.
class RunObserver {
 public:
  RunObserver(const ObserverOptions& options, Time now);
  RunObserver(const RunObserver&) = delete;
  RunObserver& operator=(const RunObserver&) = delete;

  void attach(ProcessTree tree) { tree_ = std::move(tree); }
  void set_given_gpus(std::vector<std::string> uuids) { gpus_.set_given(std::move(uuids)); }
  Result<> read_past(const ReadObserver& observer) { return sources_.read_past(observer); }
  void ignore_past(Time run_started) { sources_.ignore_past(run_started); }
  // Takes up the measurements of an earlier watcher.
  void continue_from(const RunRecord& record);
  // From here on, series go to `writer`.
  void go_live(SeriesWriter& writer, Time run_started, int attempt, Time attempt_began);
  // What has been read so far is of an earlier start of the job.
  void begin_attempt(int attempt, std::optional<ProcessId> job, Time now);

  // `stream` is 0 or 1. Output from before go_live() has no arrival time.
  void take_console(std::size_t stream, std::string_view bytes, std::optional<Time> arrival) {
    sources_.take_console(stream, bytes, arrival);
  }
  // Steps may have been taken that we have not read.
  void excuse_silence(Time now) { sources_.judge().excuse_silence(now); }

  // Returns whether a snapshot would show anything new.
  bool tick(Time now);
  Time next_tick() const { return std::min(next_sample_, sources_.next_tick()); }
  Time next_sample() const { return next_sample_; }
  // An extra look at what the processes are doing, between ticks.
  void glance(Time now);
  void finish_sampling(Time now) { stacks_.finish(now); }
  // The attempt has ended, so nothing more will come of it.
  void finish(Time now, const std::function<void()>& while_waiting);
  void look_at_checkpoints_again(const std::function<void()>& while_waiting);

  RunSnapshot take_snapshot(Time now);
  std::vector<Note> take_notes();
  // Every process with its stack, on every node. Nothing without a process to look at.
  std::optional<TreeSnapshot> take_evidence();
  // The findings in it are those of the logs alone.
  Verdict verdict() const;
  Observations observations(bool with_nodes) const;
  // Fills in what a record holds of measurements.
  void measure(RunRecord& record) const;
  std::optional<Failure> failure(std::optional<JobExit> exit, const std::optional<std::string>& gpu_fault) const;
  // One that a person has sent to the job, and that a Python handler has taken.
  std::optional<int> caught_stop_signal(pid_t main_process) const;

  void pin_spare(bool is_pinned) { verifier_->pin_spare(is_pinned); }
  // Returns whether any process may have heard it.
  bool pass_on_warning(int signal, bool job_has_it);

  const ProcessTree* tree() const { return tree_ ? &*tree_ : nullptr; }
  bool has_ended() const { return (usage_ && usage_->processes == 0) || sources_.files_have_ended(); }
  std::optional<Time> last_progress() const { return sources_.judge().last_progress(); }
  std::optional<Time> output_grew_at() const { return sources_.grew_at(); }
  std::vector<std::string> steps_on_nodes() const { return nodes_.roster().slurm_steps(); }
  std::vector<Node> nodes(Time now) const { return nodes_.roster().nodes(now); }
  std::vector<Gpu> gpus() const { return gpus_.gpus(); }
  std::optional<CheckpointIndex> verified_checkpoints() const;

 private:
  // What a policy must hear of at once, and not only at the next sample.
  using ProbeNews = std::tuple<bool, bool, bool, bool, std::int64_t, bool, bool>;
  using UrgentNews = std::tuple<const SourceJudge*, std::uint64_t, bool, bool, bool, LoopEnd, ProbeNews>;

  UrgentNews urgent_news() const;
  void sample(Time now);
  void sample_processes(Time now);
  void inspect_processes(const TrainingStatus& training, Time now);
  void look_for_metrics(Time now);
  void tell_verifier(bool sees_writes);
  void take_checkpoint_look();
  Surroundings surroundings() const;
  std::optional<Energy> energy() const;

  ObserverOptions options_;
  SeriesWriter* writer_ = nullptr;
  Time run_started_;
  Time next_sample_;
  Time next_diagnosis_;
  Time next_look_for_metrics_;
  std::size_t looks_for_metrics_ = 0;
  RunSnapshot next_;  // What has been read for the next snapshot.
  UrgentNews told_;
  std::vector<Note> notes_;

  GpuSampler gpus_;
  LoadSampler load_{gpus_};
  ReadingSources sources_;
  NodeExchange nodes_;
  TreeInspector inspector_;
  StackSampler stacks_{options_.folder, options_.folder, options_.samples_at_once};
  FlightCollector flight_{options_.folder};
  StopSignals stop_signals_;
  OomCounter oom_;
  std::optional<CheckpointVerifier> verifier_;
  std::optional<std::string> checkpoint_trouble_;

  std::optional<ProcessTree> tree_;
  std::optional<TreeUsage> usage_;
  std::optional<TreeLoad> tree_load_;
  std::optional<DiskSpace> disk_;
  bool has_hidden_processes_ = false;
  bool has_ranks_elsewhere_ = false;
};

}  // namespace trainsitter

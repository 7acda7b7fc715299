#pragma once

#include "control/cleanup.hpp"
#include "control/gpus/gpu_swap.hpp"
#include "control/job_control.hpp"
#include "control/run_recorder.hpp"
#include "judge/run_judge.hpp"
#include "mirror/sender.hpp"
#include "notify/notifier.hpp"
#include "policy/policy.hpp"
#include "scheduler/scheduler.hpp"

namespace trainsitter {

struct SupervisorOptions {
  ObserverOptions observer;
  RecoveryOptions recovery;
  bool knows_command = true;
  NotifierOptions notifier;
  PickOptions pick;  // With no count, the job's GPUs were not picked by us.
  std::optional<std::string> mirror;
  // While the run's end waits for its mirror, and with nothing after that.
  std::function<void(const std::optional<MirrorStatus>&)> show_upload;
};

// The one loop of `run` and `watch`: observe, judge, decide, act.
class Supervisor {
 public:
  Supervisor(const SupervisorOptions& options, RunRecorder& recorder, JobControl& job, Fd gpu_lease = {});

  // Before run(), to tell it where the job is and what has been. Later, to feed it the job's output.
  RunObserver& observer() { return observer_; }
  // What has been read so far was told by an earlier watcher.
  void continue_run(std::string_view why);
  // `first` is what the present attempt was given, if no policy has started it.
  void go_live(Time attempt_began, const Resume& first = {});
  // What the first attempt was given, and what the run before it knew of that.
  void recall_origin(const std::optional<CheckpointReport>& first, std::span<const Save> saves);

  // Nothing if the watching was called off before the run ended.
  std::optional<RunOutcome> run();
  // Ends the run's record, and returns the verdict for its last words.
  Verdict close(const RunOutcome& outcome);
  void send_last_alert(const Verdict& verdict);
  // After all else has been written. Returns false if the mirror lacks something.
  bool leave_mirror();
  void stop_publishing() { notifier_.stop_publishing(); }

  // For the job's control to call.
  void begin_attempt(int number, const ProcessId& job);
  // It may be told again, when a signal comes or no restart can follow after all.
  void end_attempt(const AttemptEnd& end, std::string_view stop_grounds = "");
  void take_sigterm();
  void take_warning(int signal, bool job_has_it);
  void note(const Note& note);

  int attempt() const { return report_.attempt; }
  bool attempt_has_ended() const { return report_.end || pending_end_; }
  // Its other ticks may come a little late.
  Time next_duty() const;
  Verdict verdict() const;
  std::optional<Failure> failure(const std::optional<JobExit>& exit) const;

 private:
  std::optional<RunOutcome> step(Time now);
  Judgement judge(RunSnapshot& run);
  AttemptEnd explain(AttemptEnd end, const TrainingStatus& training) const;
  void tell_news(std::span<const Finding> findings);
  void mention_bottleneck(const RunSnapshot& run);
  std::string save_evidence();
  std::optional<RunOutcome> act(RunSnapshot& run, const Judgement& judgement);
  void save_state();
  void finish_cleanup();
  void look_at_checkpoints_again();
  void settle_spare();
  void finish_mirror();
  bool await_mirror();

  // Each returns whether the policy has an answer to hear.
  bool carry_out(const Note& action);
  bool carry_out(const StopJob& action);
  bool carry_out(const PruneCheckpoints& action);
  bool carry_out(const PinSpare& action);
  bool carry_out(const ClearObstacles& action);
  bool carry_out(const OrderProbe& action);
  bool carry_out(const AgreeOnStep& action);
  bool carry_out(const AnswerSave& action);
  bool carry_out(const ClearNodes& action);
  bool carry_out(const ResumeRequest& action);
  bool carry_out(const RequeueRequest& action);
  bool carry_out(const SwapGpus& action);
  bool carry_out(const RestartJob& action);

  PolicyOptions options_;
  const PruneRules prune_rules_;
  RunRecorder& recorder_;
  JobControl& job_;
  const std::function<void()> keep_waiting_ = [this] { job_.keep_waiting(); };
  RunObserver observer_;
  RunJudge judge_;
  Notifier notifier_;
  std::unique_ptr<Scheduler> scheduler_;
  GpuSwap gpu_swap_;
  BackgroundCleanup cleanup_;
  std::optional<MirrorSender> mirror_;
  std::function<void(const std::optional<MirrorStatus>&)> show_upload_;
  bool has_given_up_mirror_ = false;
  std::optional<Time> terminated_;
  int stop_signals_ = 0;  // Since the attempt has ended.

  PolicyState state_;
  std::optional<PolicyState> saved_state_;
  JobReport report_;
  std::optional<AttemptEnd> pending_end_;  // Its last readings have not been judged yet.
  bool has_event_ = true;
  VariableChanges next_variables_;
  std::optional<CheckpointReport> next_checkpoint_;
  std::optional<std::string> origin_;
  std::optional<CheckpointSample> checkpoints_;
  Time last_progress_;
  std::int64_t answered_order_ = 0;
  Time evidence_saved_;
  bool has_mentioned_bottleneck_ = false;
};

// Empty if the folder has none.
PolicyState read_policy_state(const Path& folder);

}  // namespace trainsitter

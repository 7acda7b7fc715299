#pragma once

#include <variant>

#include "policy/options.hpp"
#include "policy/state.hpp"

namespace trainsitter {

// For a folder that cannot be read.
inline constexpr Seconds longest_wait_for_checkpoints{600};

// How an attempt has ended.
struct AttemptEnd {
  std::optional<JobExit> exit;     // Nothing for a job that is not our child.
  std::optional<Failure> failure;  // By its output and its exit.
  bool has_vanished = false;       // It ended early with no word, and its exit was not seen.
  bool stopped_by_us = false;
  bool was_cancelled = false;  // Through the scheduler.
  bool is_last = false;        // Nothing is left that could start it again.
};

struct OrderProbe {
  ProbeOrders orders;
  Seconds grace{0};  // How long a SIGTERM to us is kept from the job.

  bool operator==(const OrderProbe&) const = default;
};

// What those who act for the policy know, and their answers to it in this attempt.
struct JobReport {
  int attempt = 1;
  std::span<const Attempt> earlier_attempts;
  Resume first;  // Given to an attempt that the policy did not start.
  bool is_spare_pinned = false;
  bool can_restart = true;
  bool is_being_stopped = false;
  bool is_being_restarted = false;
  std::optional<AttemptEnd> end;

  std::optional<AllocationStatus> allocation;
  bool is_warned = false;      // Of the time limit.
  bool is_terminated = false;  // A SIGTERM is being kept from the job.
  std::optional<OrderProbe> orders;

  Departure departure;
  std::optional<Resume> resume;
  Time resume_answered;
  bool has_chosen_gpus = false;
  std::optional<RequeueReport> requeue;
};

struct Situation {
  const PolicyOptions& options;
  const RunSnapshot& run;
  const Judgement& judgement;
  const JobReport& job;
};

struct StopJob {
  Haste haste{};
  bool saves_evidence = false;
};
struct PruneCheckpoints {
  std::vector<Onset> troubles;
  bool only_timed = false;
};
struct PinSpare {
  bool is_pinned = false;
};
struct ClearObstacles {
  std::vector<std::string> paths;
};
struct AgreeOnStep {
  std::int64_t order = 0;
  std::int64_t step = 0;
};
struct ClearNodes {};
struct SwapGpus {
  Failure failure;
};
struct RestartJob {
  std::optional<CheckpointReport> checkpoint;
  std::vector<std::string> arguments;
};
struct RunOutcome {
  RunState state{};
  std::optional<int> exit_status;
  std::optional<Failure> failure;
  bool has_finished = false;  // Its training has.
};

using PolicyAction =
    std::variant<Note, StopJob, PruneCheckpoints, PinSpare, ClearObstacles, OrderProbe, AgreeOnStep, AnswerSave,
                 ClearNodes, ResumeRequest, RequeueRequest, SwapGpus, RestartJob, RunOutcome>;

struct Decision {
  PolicyState state;
  std::vector<PolicyAction> actions;
};

// Decides what is to be done about a run now. It reads no clock, file or process, and asks again for whatever the
// report does not show as done, so it may be called at any time, and by a watcher that has only the saved state.
Decision decide(PolicyState state, const Situation& situation);

// What --resume-args and --retry-args add to the command.
std::vector<std::string> arguments_for(const RecoveryOptions& options, const PolicyState& state,
                                       const std::optional<CheckpointReport>& checkpoint);

// The next two checkpoints would not fit, or the disk is fuller than `percent`.
bool needs_pruning(const CheckpointSample& checkpoints, std::optional<double> percent);

}  // namespace trainsitter

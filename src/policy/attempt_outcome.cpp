#include <csignal>

#include "judge/failure/failure_advice.hpp"
#include "policy/rules.hpp"

namespace trainsitter {
namespace {

bool is_stopped_for_time(const AttemptState& attempt) {
  return attempt.stop && attempt.stop->ground == StopOrder::Ground::time_limit;
}

// A closing line that follows a request to stop says nothing of how far the job has got.
bool has_finished(const PolicyState& state, const Situation& situation) {
  const TrainingStatus& training = situation.run.training;
  const auto& exit = situation.job.end->exit;
  const bool was_cut_short = state.attempt.is_asked_to_stop || is_stopped_for_time(state.attempt) ||
                             (exit && exit->stop_signal) || !is_done_in_time(state, training);
  return training.loop_end == LoopEnd::complete || (training.progress.finished && !was_cut_short);
}

bool was_interrupted(const PolicyState& state, const Situation& situation) {
  const auto& exit = situation.job.end->exit;
  return state.attempt.is_asked_to_stop ||
         (exit && exit->stop_signal == SIGINT && (exit->status != 0 || !has_finished(state, situation)));
}

// A job that ends unfinished over the warning is taken as preempted, however it exits.
std::optional<Failure> failure_at_time_limit(const PolicyState& state, const Situation& situation) {
  const AttemptEnd& end = *situation.job.end;
  const std::optional<Failure>& failure = end.failure;
  const TrainingStatus& training = situation.run.training;
  const bool by_us = is_stopped_for_time(state.attempt);
  if (by_us && training.loop_end == LoopEnd::complete) return std::nullopt;
  // Someone may have cancelled only the step.
  if (!by_us && (is_done_in_time(state, training) || end.was_cancelled)) return failure;
  const bool is_unexplained = !failure || failure->cause == Cause::unknown || failure->cause == Cause::preempted;
  const bool has_saved =
      has_saved_since_warning(state, situation.run) && (!failure || failure->cause != Cause::non_finite);
  if (!by_us && !has_saved && !(state.warning && is_unexplained)) return failure;
  Failure out_of_time = failure_of(Cause::preempted);
  out_of_time.message = "The job's time ran out.";
  out_of_time.evidence = state.warning ? "it was warned of its time limit" : "its time limit was near";
  return out_of_time;
}

}  // namespace

void conclude_attempt(PolicyState& state, const Situation& situation) {
  AttemptState& attempt = state.attempt;
  attempt.is_over = true;
  if (attempt.stop && !is_stopped_for_time(attempt)) {
    attempt.failure = attempt.stop->failure;
  } else if (!was_interrupted(state, situation)) {
    attempt.failure = failure_at_time_limit(state, situation);
    const CheckpointReport* const broken = checkpoint_with_nan(state, situation.run);
    if (broken != nullptr && (!attempt.failure || attempt.failure->cause != Cause::preempted))
      attempt.failure = failure_for(*broken);
  }
  if (attempt.stop && attempt.stop->ground == StopOrder::Ground::rise) return;
  auto reached = situation.run.training.position().transform([](const Position& last) { return last.index; });
  // Steps after the loss went wrong are no progress.
  const bool went_wrong = attempt.failure && attempt.failure->cause == Cause::non_finite;
  if (went_wrong)
    reached = (attempt.stop && attempt.stop->onset ? *attempt.stop->onset : onset_of_trouble(state, situation)).step;
  // Some jobs count their steps from 1 at each start, and only their checkpoints show how far they are.
  const CheckpointReport* const newest = situation.run.newest_good();
  const auto saved = newest != nullptr && !went_wrong ? newest->step : std::nullopt;
  const bool has_saved_further = attempt.given && state.furthest_checkpoint && saved > state.furthest_checkpoint;
  state.furthest_checkpoint = std::max(state.furthest_checkpoint, saved);
  state.fruitless_attempts = reached > state.furthest_step || has_saved_further ? 0 : state.fruitless_attempts + 1;
  state.furthest_step = std::max(state.furthest_step, reached);
}

RunOutcome outcome_of(const PolicyState& state, const Situation& situation) {
  const AttemptEnd& end = *situation.job.end;
  const RecoveryOptions& options = situation.options.recovery;
  const std::optional<Failure>& failure = state.attempt.failure;
  const bool finished = has_finished(state, situation);
  const bool stopped_by_us = state.attempt.is_asked_to_stop || (end.stopped_by_us && !failure);
  const bool lingered = state.attempt.stop && state.attempt.stop->ground == StopOrder::Ground::final && !failure;
  const bool cut_short = (stopped_by_us || (end.exit && end.exit->stop_signal)) && !finished && !lingered;
  const bool is_at_fault = state.attempt.stop && state.attempt.stop->failure;
  auto status = end.exit.transform([](const JobExit& exit) { return exit.status; });
  if (status == 0 && ((stopped_by_us && cut_short) || is_at_fault)) status = 128 + SIGTERM;
  if (status == 0 && failure && (options.auto_restart || options.requeue)) status = 1;
  const bool stopped =
      failure ? failure->cause == Cause::preempted : cut_short || (was_interrupted(state, situation) && status != 0);
  return {stopped ? RunState::stopped : (failure ? RunState::failed : RunState::finished), status, failure, finished};
}

}  // namespace trainsitter

#pragma once

#include "base/contains.hpp"
#include "judge/failure/failure_advice.hpp"
#include "policy/policy.hpp"

namespace trainsitter {

// A run that exists only as what the policy is told of it. It does as the policy says, at once.
struct PretendRun {
  PolicyOptions options{.recovery = {.auto_restart = true}, .watches_checkpoints = true};
  RunSnapshot run{.time = time_at(1000), .attempt_began = time_at(1000), .checkpoints = CheckpointSample{}};
  Judgement judgement;
  JobReport job;
  PolicyState state;

  std::optional<std::string> unreadable;
  RequeueReport requeue_answer{true, "requeued"};
  std::optional<Haste> stopped;
  std::optional<RequeueRequest> requeue_asked;
  std::optional<RestartJob> last_restart;
  std::optional<RunOutcome> outcome;
  std::vector<Note> notes;
  std::vector<PruneCheckpoints> prunings;
  std::vector<std::string> cleared;

  std::vector<CheckpointReport>& checkpoints() { return run.checkpoints->survey.current; }
  std::int64_t resume_step() const {
    return last_restart && last_restart->checkpoint ? *last_restart->checkpoint->step : 0;
  }
  std::string said() const { return notes.empty() ? "" : notes.back().message; }

  void log(std::int64_t step, double loss = 2) {
    TrainingStatus& training = run.training;
    training.last = {run.time, {.index = step, .is_step = true}, loss};
    if (!training.first) training.first = training.last;
    training.has_stepped = true;
    training.progress.position = training.last->position;
    training.progress.first_loss = training.progress.first_loss.value_or(loss);
    training.last_progress = run.time;
  }

  void save(std::int64_t number_in_name) {
    run.time += Seconds{1};
    checkpoints().push_back({.path = "out/model",
                             .step = number_in_name,
                             .state = CheckpointState::intact,
                             .good = true,
                             .written = run.time,
                             .is_surely_whole = true});
    run.checkpoints->survey.time = run.time;
    run.checkpoints->logged_at_newest = run.training.last;
    tick(1);
  }

  void find(FindingKind kind, std::int64_t step) {
    judgement.findings.push_back({.kind = kind, .severity = Severity::critical, .step = step, .time = run.time});
  }

  void end(std::optional<Cause> cause, JobExit exit = {.status = 1}) {
    job.end = {.exit = exit, .failure = cause.transform(failure_of), .stopped_by_us = stopped.has_value()};
    tick(0);
  }

  // Returns whether the job runs again, after any wait.
  bool fail(Cause cause) {
    const int attempt = job.attempt;
    end(cause);
    for (int minute = 0; minute < 20 && job.attempt == attempt && !outcome; ++minute) tick(60);
    return job.attempt > attempt;
  }

  // All that a new watcher has is the saved state.
  void replace_watcher() {
    state = decode_policy_state(encode(state));
    job = {.attempt = job.attempt, .end = job.end, .allocation = job.allocation};
  }

  void tick(double seconds) {
    run.time += Seconds{seconds};
    for (bool has_answer = true; std::exchange(has_answer, false) && !outcome;) {
      Decision decision = decide(std::move(state), {options, run, judgement, job});
      state = std::move(decision.state);
      for (const PolicyAction& action : decision.actions)
        has_answer |= std::visit([this](const auto& one) { return carry_out(one); }, action);
    }
  }

  std::optional<std::int64_t> agreed_step;
  std::optional<AnswerSave> answer_to_save;

 private:
  bool carry_out(const Note& note) { return notes.push_back(note), false; }
  bool carry_out(const StopJob& stop) { return stopped = stop.haste, job.is_being_stopped = true, false; }
  bool carry_out(const PruneCheckpoints& pruning) { return prunings.push_back(pruning), false; }
  bool carry_out(const OrderProbe& orders) { return job.orders = orders, false; }
  bool carry_out(const AgreeOnStep& agreement) { return agreed_step = agreement.step, false; }
  bool carry_out(const AnswerSave& answer) { return answer_to_save = answer, false; }
  bool carry_out(const PinSpare& pin) { return job.is_spare_pinned = pin.is_pinned, false; }
  bool carry_out(const ClearObstacles& clear) { return cleared = clear.paths, false; }
  bool carry_out(const ClearNodes& /*unused*/) { return job.departure.is_complete = true; }
  bool carry_out(const SwapGpus& /*unused*/) { return job.has_chosen_gpus = true; }
  bool carry_out(const RequeueRequest& request) {
    requeue_asked = request;
    job.requeue = requeue_answer;
    return true;
  }
  bool carry_out(const RunOutcome& last) { return outcome = last, false; }

  bool carry_out(const ResumeRequest& request) {
    job.resume = {.unreadable = unreadable};
    job.resume_answered = run.time;
    if (unreadable) return true;
    std::erase_if(checkpoints(), [&](const auto& one) { return request.before && !request.before->comes_after(one); });
    if (!checkpoints().empty()) job.resume->checkpoint = checkpoints().back();
    return true;
  }

  bool carry_out(const RestartJob& restart) {
    last_restart = restart;
    stopped.reset();
    job = {.attempt = job.attempt + 1, .allocation = job.allocation};
    judgement = {};
    run.attempt_began = run.time;
    run.training = {
        .progress = run.training.progress, .last_progress = run.time, .longest_pause = run.training.longest_pause};
    return true;
  }
};

}  // namespace trainsitter

#include "base/contains.hpp"
#include "control/resume.hpp"
#include "control/supervisor.hpp"
#include "store/run_folder.hpp"

// The part of the supervisor that asks the policy, and does as it says.
namespace trainsitter {

std::optional<RunOutcome> Supervisor::act(RunSnapshot& run, const Judgement& judgement) {
  for (bool has_answer = true; std::exchange(has_answer, false); run.checkpoints_are_new = false) {
    report_.earlier_attempts = recorder_.earlier_attempts();
    report_.can_restart = job_.can_restart();
    const Decision decision = decide(state_, {options_, run, judgement, report_});
    state_ = decision.state;
    save_state();
    // Whoever holds the run may be putting its checkpoints in order.
    if (state_.is_held) report_.resume.reset();
    if (report_.end) {
      const auto status = report_.end->exit.transform([](const JobExit& exit) { return exit.status; });
      recorder_.end_attempt(status, state_.attempt.failure, observer_, run.time);
    }
    for (const PolicyAction& action : decision.actions) {
      if (const auto* const outcome = std::get_if<RunOutcome>(&action)) return *outcome;
      has_answer |= std::visit(
          [this]<typename Kind>(const Kind& one) {
            if constexpr (!std::same_as<Kind, RunOutcome>) return carry_out(one);
            return false;
          },
          action);
    }
  }
  return std::nullopt;
}

void Supervisor::save_state() {
  if (recorder_.folder().empty() || !(options_.recovery.may_stop_the_job() || options_.recovery.requeue)) return;
  std::string text = encode(state_);
  if (text != saved_state_ && replace_file(recorder_.folder() / policy_file, text + "\n"))
    saved_state_ = std::move(text);
}

void Supervisor::finish_cleanup() {
  bool has_deleted = false;
  for (const Time deadline = steady_now() + Seconds{30}; cleanup_.is_busy() && steady_now() < deadline;
       job_.keep_waiting()) {
    for (const Note& one : cleanup_.take_notes(Seconds{0.5})) {
      note(one);
      has_deleted = true;
    }
  }
  if (!has_deleted) return;
  observer_.look_at_checkpoints_again(keep_waiting_);
  RunSnapshot run = observer_.take_snapshot(steady_now());
  tell_news(judge(run).findings);
}

bool Supervisor::carry_out(const Note& action) {
  note(action);
  return false;
}

bool Supervisor::carry_out(const StopJob& action) {
  if (action.saves_evidence && steady_now() - evidence_saved_ > Seconds{2}) save_evidence();
  report_.is_being_stopped = true;
  job_.stop(action.haste, encode(state_));
  return false;
}

bool Supervisor::carry_out(const PruneCheckpoints& /*action*/) {
  if (!cleanup_.is_busy()) cleanup_.start(*observer_.verified_checkpoints(), prune_rules_);
  return false;
}

bool Supervisor::carry_out(const ClearNodes& /*action*/) {
  report_.departure =
      scheduler_ ? scheduler_->clear_nodes(observer_.steps_on_nodes(), steady_now()) : Departure{.is_complete = true};
  return report_.departure.is_complete || report_.departure.obstacle;
}

bool Supervisor::carry_out(const ResumeRequest& action) {
  finish_cleanup();
  const auto verified = observer_.verified_checkpoints();
  const Inspection inspection{.on_read = [this](std::size_t) {
    job_.keep_waiting();
    return true;
  }};
  report_.resume = verified ? prepare_resume(*verified, action, inspection) : Resume{};
  report_.resume_answered = steady_now();
  for (const std::string& move : report_.resume->moves) note({"move_aside", move});
  return true;
}

bool Supervisor::carry_out(const RequeueRequest& action) {
  report_.requeue = scheduler_->requeue(action, keep_waiting_);
  return true;
}

bool Supervisor::carry_out(const SwapGpus& action) {
  const Pick pick = gpu_swap_.after(action.failure, judge_.gpu_faults(), keep_waiting_);
  if (pick.shortfall) note({"trouble", "keeping the same GPUs, for lack of others: " + *pick.shortfall});
  if (!pick.gpus.empty()) {
    note({"change_gpus", "the next attempt gets " + gpus_label(pick.gpus)});
    observer_.set_given_gpus(gpu_swap_.leased());
    next_variables_ = pick.variables;
  }
  return report_.has_chosen_gpus = true;
}

bool Supervisor::carry_out(const RestartJob& action) {
  report_.is_being_restarted = true;
  next_checkpoint_ = action.checkpoint;
  job_.restart(
      {action.arguments, action.checkpoint ? action.checkpoint->path : "", std::exchange(next_variables_, {})});
  return false;
}

}  // namespace trainsitter

#include "base/contains.hpp"
#include "control/resume.hpp"
#include "control/supervisor.hpp"
#include "store/run_folder.hpp"
#include "store/run_requests.hpp"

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
  // `resume` knows by the saves whether a job starts over.
  const bool matters = options_.recovery.may_stop_the_job() || options_.recovery.requeue || !state_.saves.empty();
  if (recorder_.folder().empty() || !matters || state_ == saved_state_) return;
  if (replace_file(recorder_.folder() / policy_file, encode(state_) + "\n")) saved_state_ = state_;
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
  if (has_deleted) look_at_checkpoints_again();
}

void Supervisor::settle_spare() {
  if (!checkpoints_ || !checkpoints_->spare || !is_present(checkpoints_->spare->path())) return;
  const CheckpointReport* const good = checkpoints_->survey.newest_good();
  if (good != nullptr && good->written >= checkpoints_->in_spare->written) return remove_spare(*checkpoints_->spare);
  note({"resume", "the last good checkpoint is the spare in " + printable(checkpoints_->spare->path())});
}

void Supervisor::look_at_checkpoints_again() {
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

bool Supervisor::carry_out(const PruneCheckpoints& action) {
  const auto is_not_held = [folder = recorder_.folder()] { return !read_owner_requests(folder, wall_now()).holds; };
  PruneRequest request{prune_rules_, action.troubles, is_not_held};
  request.only_timed = action.only_timed;
  if (action.only_timed) request.rules = {.keep = 1, .keep_every = prune_rules_.keep_every};
  if (mirror_) request.is_being_sent = mirror_->is_being_sent();
  if (!cleanup_.is_busy()) cleanup_.start(*observer_.verified_checkpoints(), request);
  return false;
}

bool Supervisor::carry_out(const PinSpare& action) {
  observer_.pin_spare(report_.is_spare_pinned = action.is_pinned);
  return false;
}

bool Supervisor::carry_out(const ClearObstacles& action) {
  for (const Note& one : clear_obstacles(*observer_.verified_checkpoints(), action.paths, recorder_.folder()))
    note(one);
  return false;
}

bool Supervisor::carry_out(const OrderProbe& action) {
  std::ignore = write_probe_orders(recorder_.folder(), action.orders);
  job_.defer_sigterm(action.grace);
  report_.orders = action;
  return false;
}

bool Supervisor::carry_out(const AgreeOnStep& action) {
  agree_on_step(recorder_.folder(), action.order, action.step);
  return false;
}

bool Supervisor::carry_out(const AnswerSave& action) {
  std::ignore = answer_save(recorder_.folder(), action);
  return false;
}

bool Supervisor::carry_out(const ClearNodes& /*action*/) {
  report_.departure =
      scheduler_ ? scheduler_->clear_nodes(observer_.steps_on_nodes(), steady_now()) : Departure{.is_complete = true};
  return report_.departure.is_complete || report_.departure.obstacle;
}

bool Supervisor::carry_out(const ResumeRequest& action) {
  finish_cleanup();
  // What was written while we waited has not been judged yet.
  if (checkpoints_ && steady_now() - checkpoints_->survey.time > Seconds{0.5}) look_at_checkpoints_again();
  const Inspection inspection{.on_read = [this](std::size_t) {
    job_.keep_waiting();
    return true;
  }};
  CheckpointIndex index = observer_.verified_checkpoints().value_or(CheckpointIndex{{}, {}});
  const ResumeSources sources{recorder_.folder(), checkpoints_ ? checkpoints_->spare : std::nullopt, origin_};
  ResumeRequest request = action;
  // The job may have deleted its only one to make room for the next.
  request.expects_checkpoints &= !(sources.spare && is_present(index.path()));
  report_.resume = options_.watches_checkpoints ? scan_for_resume(index, request) : Resume{};
  if (!report_.resume->unreadable) report_.resume = choose_and_clear(index, request, sources, inspection);
  report_.resume_answered = steady_now();
  for (const Note& one : report_.resume->notes) note(one);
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

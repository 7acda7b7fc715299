#include <cmath>

#include "base/contains.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "policy/rules.hpp"

namespace trainsitter {
namespace {

constexpr Seconds between_looks_at_folder{5};
constexpr Seconds longest_wait_for_gpus{60};

// Each step returns one of these.
enum class Next : std::uint8_t { go_on, wait, end };

class Restarter {
 public:
  Restarter(Decision& decision, const Situation& situation)
      : decision_{decision}, state_{decision.state}, situation_{situation}, job_{situation.job}, run_{situation.run} {}

  Next decide() {
    const AttemptEnd& end = *job_.end;
    const RecoveryOptions& options = situation_.options.recovery;
    if (!attempt().failure || end.is_last || attempt().is_asked_to_stop || run_.requests.stops_after_checkpoint ||
        attempt().has_given_up || (attempt().stop && attempt().stop->ground == StopOrder::Ground::final))
      return Next::end;
    const bool is_preempted = failure().cause == Cause::preempted;
    if (is_preempted && job_.allocation) {
      if (const Next next = requeue_for_time(); next != Next::go_on) return next;
    }
    if ((end.exit && end.exit->stop_signal) || !options.auto_restart) return Next::end;
    if (is_preempted) return give_up("the job was stopped from outside");
    if (state_.is_held || job_.is_being_restarted) return Next::wait;
    for (const auto step : {&Restarter::await_departure, &Restarter::make_plan, &Restarter::leave_bad_node,
                            &Restarter::choose_checkpoint, &Restarter::await_gpus}) {
      if (const Next next = (this->*step)(); next != Next::go_on) return next;
    }
    const auto& checkpoint = job_.resume->checkpoint;
    return ask(RestartJob{checkpoint, arguments_for(options, state_, checkpoint)});
  }

  bool is_requeued() const { return job_.requeue && job_.requeue->is_queued; }

 private:
  AttemptState& attempt() const { return state_.attempt; }
  const Failure& failure() const { return *state_.attempt.failure; }
  std::optional<std::int64_t> reached() const {
    return run_.training.position().transform([](const Position& last) { return last.index; });
  }
  bool is_after_rise() const { return attempt().stop && attempt().stop->ground == StopOrder::Ground::rise; }

  Next ask(PolicyAction action) {
    decision_.actions.push_back(std::move(action));
    return Next::wait;
  }

  Next give_up(const std::string& reason, std::string_view what = "restarting") {
    attempt().has_given_up = true;
    note(decision_, "give_up", fmt::format("not {}: {}", what, reason));
    return Next::end;
  }

  std::optional<std::string> reason_against_requeue() const {
    if (situation_.options.watches_checkpoints && run_.newest_good() == nullptr)
      return "there is no good checkpoint to go on from";
    if (state_.fruitless_attempts >= most_fruitless_attempts)
      return fmt::format("{} attempts in a row made no new progress", state_.fruitless_attempts);
    return std::nullopt;
  }

  // It never revives a job that someone has cancelled.
  Next requeue_for_time() {
    using enum RequeueRequest::When;
    const AttemptEnd& end = *job_.end;
    const bool requeues = job_.allocation->requeues;
    const auto objection = reason_against_requeue();
    if (!job_.requeue) {
      const bool is_our_doing = attempt().stop || (state_.warning && !end.was_cancelled);
      const bool was_told_to_stop = end.exit && end.exit->stop_signal;
      return ask(RequeueRequest{
          !requeues || objection ? never : (is_our_doing && !was_told_to_stop ? unless_cancelled : if_timed_out)});
    }
    if (!is_requeued())
      return requeues ? give_up(objection.value_or(job_.requeue->message), "requeueing") : Next::go_on;
    const CheckpointReport* const newest = run_.newest_good();
    note(decision_, "requeue",
         job_.requeue->message + (newest != nullptr ? ", to go on from " + printable(newest->path) : ""));
    return Next::end;
  }

  // Until the last attempt has gone, it may still write a checkpoint.
  Next await_departure() {
    if (job_.departure.obstacle) return give_up(*job_.departure.obstacle);
    return job_.departure.is_complete ? Next::go_on : ask(ClearNodes{});
  }

  bool has_new_words() const {
    const auto& all = situation_.options.recovery.retry_words;
    return std::ranges::count(all, failure().cause, &RetryWords::cause) >
           std::ranges::count(state_.retried, failure().cause);
  }

  bool could_not_read_checkpoint() const {
    return failure().cause == Cause::checkpoint_corrupt && attempt().given && !reached() && !met_obstacle();
  }

  // A job that picks its own checkpoint takes the highest, good or not.
  bool met_obstacle() const {
    return !reached() && std::ranges::any_of(attempt().obstacles, [&](const std::string& path) {
      return failure().cause == Cause::checkpoint_corrupt ||
             failure().evidence.contains(path.substr(path.rfind('/') + 1));
    });
  }

  // A crash before the first step is taken to recur. That is in doubt if the job has got further before, or may have
  // steps that we cannot read, and one more try costs little.
  bool doubts_early_crash() const {
    if (reached() || (failure().cause != Cause::segfault && failure().cause != Cause::dataloader_crash)) return false;
    return state_.furthest_step || state_.furthest_checkpoint || state_.restarts == 0;
  }

  std::optional<std::string> reason_against_cause(const std::optional<Onset>& onset) const {
    const Cause cause = failure().cause;
    if (has_new_words() || situation_.options.recovery.restart_on.contains(cause)) return std::nullopt;
    if (job_.end->has_vanished && !attempt().stop)
      return "the job vanished without a word, as it does when someone kills it; --restart-on unknown restarts it";
    if (onset) {
      if (!situation_.options.watches_checkpoints) return "no checkpoint is known to roll back to";
      const bool is_back = state_.last_non_finite && onset->step <= *state_.last_non_finite + margin_at(onset->step);
      return is_back ? std::optional{"the trouble came back at the same place"} : std::nullopt;
    }
    if (failure().restart_helps || doubts_early_crash() || could_not_read_checkpoint() || met_obstacle())
      return std::nullopt;
    if (state_.failures.times_at(reached()) > 0) return fmt::format("{} came back at the same place", name_of(cause));
    // A slow leak is what a restart cures, whatever it ends in.
    const CheckpointReport* const newest = run_.newest_good();
    if (newest != nullptr && newest->written > run_.attempt_began) return std::nullopt;
    return fmt::format("a restart cannot help with {}", name_of(cause));
  }

  std::optional<std::string> reason_against(const std::optional<Onset>& onset) const {
    // A quick job may reach its end while it is being stopped for a NaN, and that end is worth nothing.
    const bool was_stopped_for_nan = attempt().stop && attempt().stop->ground == StopOrder::Ground::non_finite;
    if (run_.training.steps_are_over() && !was_stopped_for_nan) return "the job had finished its steps";
    // Some launchers hide a rank's crash. With no rank named, the job may have handled the error and ended early.
    const auto& exit = job_.end->exit;
    if (exit && exit->status == 0 && !attempt().stop && !failure().rank && failure().cause != Cause::non_finite)
      return "the job exited with status 0";
    if (auto reason = reason_against_cause(onset)) return reason;
    if (state_.fruitless_attempts >= most_fruitless_attempts && !has_new_words())
      return fmt::format("{} attempts in a row made no new progress", state_.fruitless_attempts);
    return lack_of_restarts(state_, situation_);
  }

  Next make_plan() {
    if (attempt().restart) return Next::go_on;
    const bool is_non_finite = failure().cause == Cause::non_finite;
    auto onset = attempt().stop ? attempt().stop->onset : std::nullopt;
    if (!onset && is_non_finite) onset = onset_of_trouble(state_, situation_);
    if (const auto reason = is_after_rise() ? std::nullopt : reason_against(onset)) return give_up(*reason);

    const bool changes_command = has_new_words();
    const bool backs_off = state_.fruitless_attempts > 0 && state_.restarts > 0 && !changes_command;
    attempt().restart = {.decided = run_.time,
                         .delay = Seconds{backs_off ? 2 * std::pow(3, std::min(state_.fruitless_attempts, 3)) : 0},
                         .before = onset,
                         .distrusts_checkpoint = could_not_read_checkpoint()};
    ++state_.restarts;
    if (is_non_finite) state_.last_non_finite = onset->fatal_step.value_or(onset->step);
    if (!failure().restart_helps) state_.failures.note(reached());
    if (changes_command) state_.retried.push_back(failure().cause);
    return Next::go_on;
  }

  Next leave_bad_node() {
    const bool node_is_bad = failure().cause == Cause::gpu_hardware && failure().node;
    if (!node_is_bad || !job_.allocation || !job_.allocation->requeues || attempt().restart->has_tried_requeue)
      return Next::go_on;
    if (!job_.requeue) return ask(RequeueRequest{RequeueRequest::When::unless_cancelled, failure().node});
    if (is_requeued()) {
      note(decision_, "requeue", job_.requeue->message);
      return Next::end;
    }
    attempt().restart->has_tried_requeue = true;
    note(decision_, "trouble",
         fmt::format("cannot leave {} by requeueing: {}", *failure().node, job_.requeue->message));
    return Next::go_on;
  }

  Next ask_for_checkpoint() {
    const RestartPlan& plan = *attempt().restart;
    const CheckpointReport* const newest = run_.newest_good();
    // A mistyped command must not rearrange the folder.
    const bool has_started = reached() || met_obstacle() || (newest != nullptr && newest->written > run_.attempt_began);
    return ask(
        ResumeRequest{.moves_aside = attempt().obstacles.empty() || has_started,
                      .job_has_ended = true,
                      // A rollback may have moved them all aside.
                      .expects_checkpoints = plan.is_announced ? plan.checkpoint && attempt().has_seen_checkpoint
                                                               : attempt().has_seen_checkpoint,
                      .before = plan.before,
                      .distrusted = plan.distrusts_checkpoint ? std::optional{attempt().given->path} : std::nullopt});
  }

  Next wait_for_folder(const std::string& why) {
    RestartPlan& plan = *attempt().restart;
    if (!plan.unreadable_since) {
      plan.unreadable_since = run_.time;
      note(decision_, "trouble",
           fmt::format("{}; trying again for {}, since the job must not start from nothing", why,
                       format_duration(longest_wait_for_checkpoints)));
    }
    if (job_.resume_answered - *plan.unreadable_since >= longest_wait_for_checkpoints) return give_up(why);
    return run_.time - job_.resume_answered < between_looks_at_folder ? Next::wait : ask_for_checkpoint();
  }

  Next choose_checkpoint() {
    RestartPlan& plan = *attempt().restart;
    if (!job_.resume) return ask_for_checkpoint();
    const Resume& resume = *job_.resume;
    if (resume.unreadable) return wait_for_folder(*resume.unreadable);
    if (resume.trouble && !is_after_rise()) return give_up(*resume.trouble);
    plan.obstacles = resume.obstacles;
    plan.checkpoint = mark_of(resume.checkpoint ? &*resume.checkpoint : nullptr);
    if (!std::exchange(plan.is_announced, true)) announce(plan, resume);
    if (!job_.has_chosen_gpus) return ask(SwapGpus{failure()});
    return run_.time < plan.decided + plan.delay ? Next::wait : Next::go_on;
  }

  void announce(const RestartPlan& plan, const Resume& resume) {
    const bool is_given = run_.probe.is_handed || !situation_.options.recovery.resume_words.empty();
    std::string from = situation_.options.watches_checkpoints ? " with no checkpoint" : "";
    if (resume.checkpoint)
      from = (is_given ? " from " : " with $TRAINSITTER_CHECKPOINT set to ") + printable(resume.checkpoint->path);
    const std::string when = plan.delay > Seconds{0} ? " in " + format_duration(plan.delay) : "";
    const auto added = arguments_for(situation_.options.recovery, state_, std::nullopt);
    const std::string with = added.empty() ? "" : " with " + printable(shell_command(mask_secrets(added)));
    const std::string origin = origin_of(failure());
    note(decision_, "restart",
         fmt::format("restarting{}{}{}, after {}{}: {}", when, from, with,
                     is_after_rise() ? "divergence" : name_of(failure().cause), origin.empty() ? "" : " on " + origin,
                     failure().evidence));
  }

  Next await_gpus() {
    const std::string& held = run_.gpus_still_held;
    if (held.empty()) return Next::go_on;
    std::optional<Time>& since = attempt().restart->waits_for_gpus_since;
    if (!since) note(decision_, "wait", "waiting for the job's memory to be freed on " + held);
    since = since.value_or(run_.time);
    if (run_.time - *since < longest_wait_for_gpus) return Next::wait;
    note(decision_, "trouble",
         fmt::format("memory is still held on {} after {}; starting all the same", held,
                     format_duration(longest_wait_for_gpus)));
    return Next::go_on;
  }

  Decision& decision_;
  PolicyState& state_;
  const Situation& situation_;
  const JobReport& job_;
  const RunSnapshot& run_;
};

// A bar is drawn once even so.
bool took_no_step(const PolicyState& state, const RunSnapshot& run) {
  const auto& given = state.attempt.given;
  const CheckpointReport* const newest = run.newest_good();
  if (!given || state.attempt.number > 1 || (newest != nullptr && newest->step > given->step)) return false;
  const TrainingStatus& training = run.training;
  return !training.last || (training.progress.loss_points <= 1 && training.last->position.index <= given->step);
}

}  // namespace

std::optional<std::string> lack_of_restarts(const PolicyState& state, const Situation& situation) {
  const auto& most = situation.options.recovery.max_restarts;
  if (!situation.options.knows_command) return "there is no --restart-command";
  if (most && state.restarts >= *most) return fmt::format("--max-restarts is {}", *most);
  return std::nullopt;
}

void consider_going_on(Decision& decision, const Situation& situation) {
  Restarter restarter{decision, situation};
  if (restarter.decide() != Next::end) return;
  RunOutcome outcome = outcome_of(decision.state, situation);
  if (restarter.is_requeued()) outcome = {RunState::requeued, outcome.exit_status};
  if (outcome.state == RunState::finished && took_no_step(decision.state, situation.run)) {
    note(decision, "resume",
         fmt::format("the job ended without a new step or checkpoint. It was given {}, which may be its final one; "
                     "--fresh trains it anew",
                     printable(decision.state.attempt.given->path)));
  }
  decision.actions.emplace_back(std::move(outcome));
}

std::vector<std::string> arguments_for(const RecoveryOptions& options, const PolicyState& state,
                                       const std::optional<CheckpointReport>& checkpoint) {
  constexpr std::string_view placeholder = "{checkpoint}";
  std::vector<std::string> words = checkpoint ? options.resume_words : std::vector<std::string>{};
  for (std::string& word : words) {
    for (std::size_t at = 0; (at = word.find(placeholder, at)) != std::string::npos; at += checkpoint->path.size())
      word.replace(at, placeholder.size(), checkpoint->path);
  }
  // Of the words for one cause, the latest to be taken up replace those before.
  std::map<Cause, std::ptrdiff_t> seen;
  for (const auto& [cause, added] : options.retry_words) {
    if (++seen[cause] == std::ranges::count(state.retried, cause))
      words.insert(words.end(), added.begin(), added.end());
  }
  return words;
}

}  // namespace trainsitter

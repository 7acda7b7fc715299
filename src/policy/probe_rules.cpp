#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "policy/rules.hpp"

// What the probe is told, and what the owner is told of it.
namespace trainsitter {
namespace {

bool recovers(const RecoveryOptions& options) { return options.auto_restart || options.requeue; }

std::string plan_for(const RecoveryOptions& options, const ProbeFacts& probe) {
  if (!recovers(options)) return "faults are reported; with --auto-restart it would also be restarted";
  std::string then = options.auto_restart ? "after a fault it is restarted" : "at its time limit it is requeued";
  if (!probe.is_handed && options.resume_words.empty()) return then;
  const bool saves_first = !probe.folder.empty() && !probe.handles_sigterm;
  return fmt::format("{} from its newest good checkpoint{}", then,
                     saves_first ? ", and a SIGTERM first brings a save" : "");
}

void introduce(Decision& decision, const Situation& situation) {
  const ProbeFacts& probe = situation.run.probe;
  const RecoveryOptions& options = situation.options.recovery;
  PolicyState& state = decision.state;
  if (probe.loop_began && !std::exchange(state.has_told_of_loop, true)) {
    note(decision, "recognise",
         fmt::format("recognised {}{}; {}", probe.framework.empty() ? "a PyTorch loop" : probe.framework,
                     probe.folder.empty() ? "" : ", saving to " + probe.folder, plan_for(options, probe)));
  }
  if (probe.last_save.empty() || probe.is_handed || !recovers(options) || !options.resume_words.empty() ||
      state.attempt.given || std::exchange(state.has_told_of_saves, true))
    return;
  note(decision, "recognise",
       fmt::format("the job saves {}, and must load its checkpoint by itself after a restart. If it starts over, it is "
                   "stopped before it overwrites one. {}",
                   printable(probe.last_save), advice_on_resuming(probe)));
}

class SaveOrderer {
 public:
  SaveOrderer(Decision& decision, const Situation& situation)
      : decision_{decision},
        attempt_{decision.state.attempt},
        situation_{situation},
        run_{situation.run},
        probe_{situation.run.probe},
        options_{situation.options.recovery} {}

  void run() {
    const bool is_terminated = situation_.job.is_terminated || probe_.has_sigterm;
    const int reasons_to_hold = count_reasons_to_hold(is_terminated);
    if (is_fit() && reasons_to_hold > attempt_.reasons_to_hold) {
      attempt_.reasons_to_hold = reasons_to_hold;
      order(true, is_terminated ? "saving before the SIGTERM goes on to the job" : "saving before the job is stopped");
    } else if (is_fit() && !is_pending() && (is_asked_anew() || (is_due_by_the_clock() && has_room()))) {
      order(false, "");
    }
    const OrderStatus& status = probe_.order;
    if (attempt_.order && status.id == attempt_.order->id && status.highest_promise && !status.is_answered)
      decision_.actions.emplace_back(AgreeOnStep{status.id, *status.highest_promise});
    if (run_.requests.saves) answer_owner();

    const bool stops = attempt_.stop || attempt_.is_asked_to_stop || (is_terminated && !(is_pending() && is_fit()));
    const SaveOrder last = attempt_.order.value_or(SaveOrder{});
    const bool has_loss = run_.training.progress.loss_points > 0 && !run_.training.counted_by_probe;
    const bool defers = recovers(options_) && is_fit() && !probe_.handles_sigterm && !stops;
    const OrderProbe orders{{attempt_.number, has_loss, last.id, last.holds, stops, last.is_timed},
                            defers ? options_.grace : Seconds{0}};
    if (orders != situation_.job.orders) decision_.actions.emplace_back(orders);
  }

 private:
  // Broken weights could push the last good checkpoint out of the job's rotation.
  bool has_broken_loss() const {
    const auto& last = run_.training.last;
    return last && last->loss && !std::isfinite(*last->loss);
  }

  bool is_fit() const {
    return probe_.can_save && !run_.has_ended && !situation_.job.end && !situation_.judgement.hang && !attempt_.stop &&
           !attempt_.is_asked_to_stop && !has_broken_loss();
  }

  bool is_pending() const {
    return attempt_.order && !(probe_.order.id == attempt_.order->id && probe_.order.is_answered) &&
           attempt_.order->made >= probe_.loop_began;
  }

  bool is_asked_anew() const { return run_.requests.saves && run_.requests.saves != attempt_.served_request; }

  bool is_due_by_the_clock() const {
    const Time last = std::max(
        {*probe_.loop_began, probe_.last_save_ended.value_or(Time{}), attempt_.order.value_or(SaveOrder{}).made});
    return options_.save_every && run_.time - last >= *options_.save_every && probe_.pause.empty();
  }

  // The last room on the disk is for the job's own next save.
  bool has_room() {
    if (!run_.checkpoints || !needs_pruning(*run_.checkpoints, std::nullopt)) return true;
    if (!std::exchange(decision_.state.has_told_of_no_room, true))
      note(decision_, "save", "--save-every waits while the disk has no room for two more checkpoints");
    return false;
  }

  int count_reasons_to_hold(bool is_terminated) {
    const auto& allocation = situation_.job.allocation;
    const Seconds needed = Seconds{20} + options_.grace / 2 + 2 * probe_.longest_save +
                           2 * run_.training.progress.step_time.value_or(Seconds{0});
    const bool is_late = allocation && allocation->requeues && allocation->time_left &&
                         allocation->time_left < needed && !will_finish_in_time(situation_) && is_fit();
    std::optional<TimeWarning>& warning = decision_.state.warning;
    if (is_late && !warning) warning = {mark_of(run_.newest_good()), false};
    const bool is_warned = situation_.job.is_warned && !probe_.handles_warning && !will_finish_in_time(situation_);
    return static_cast<int>(is_terminated && !probe_.handles_sigterm) + static_cast<int>(is_late || is_warned) +
           static_cast<int>(run_.requests.stops_after_checkpoint.has_value());
  }

  void order(bool holds, const std::string& why) {
    if (!why.empty()) note(decision_, "save", why);
    if (is_pending()) {
      attempt_.order->holds |= holds;
      return;
    }
    const auto now = static_cast<std::int64_t>(unix_seconds(run_.time) * 1000);
    attempt_.order = {std::max(now, attempt_.order.value_or(SaveOrder{}).id + 1), run_.time, holds,
                      !holds && !is_asked_anew()};
    attempt_.served_request = run_.requests.saves;
  }

  void answer_owner() {
    const auto answer = [&](const std::string& path, std::string_view refusal) {
      decision_.actions.emplace_back(AnswerSave{*run_.requests.saves, path, std::string{refusal}});
    };
    if (is_asked_anew() || is_pending()) {
      if (has_broken_loss()) return answer("", "its loss is not finite");
      if (!is_fit()) answer("", "it is not in a training loop of Transformers' Trainer or Lightning on every rank");
      return;
    }
    const std::string& path = probe_.order.path;
    if (probe_.order.id != attempt_.order->id || path.empty())
      return answer("", "the save has failed, or not every rank took the order");
    if (!run_.checkpoints || run_.checkpoints->survey.time < probe_.order.answered) return;
    const std::vector<CheckpointReport>& recent = run_.checkpoints->recent;
    const auto saved = std::ranges::find_if(
        recent, [&](const CheckpointReport& one) { return one.path.ends_with(path.substr(path.rfind('/'))); });
    if (saved != recent.end() && saved->is_sound()) return answer(path, "");
    if (saved != recent.end() && saved->is_bad())
      return answer("", printable(fmt::format("{} is bad: {}", path, saved->reason)));
    // A look may have begun before the answer, and the next comes within this time.
    if (run_.checkpoints->survey.time > probe_.order.answered + Seconds{600})
      answer("", printable(path) + " is not among its checkpoints");
  }

  Decision& decision_;
  AttemptState& attempt_;
  const Situation& situation_;
  const RunSnapshot& run_;
  const ProbeFacts& probe_;
  const RecoveryOptions& options_;
};

}  // namespace

std::string advice_on_resuming(const ProbeFacts& probe) {
  return probe.resume_args.empty()
             ? "Have it load $TRAINSITTER_CHECKPOINT, or pass that with --resume-args."
             : fmt::format("Unless it loads $TRAINSITTER_CHECKPOINT, its options suggest --resume-args '{}'.",
                           probe.resume_args);
}

void consider_probe(Decision& decision, const Situation& situation) {
  if (!situation.run.probe.loop_began && !situation.run.requests.saves) return;
  introduce(decision, situation);
  SaveOrderer{decision, situation}.run();
}

}  // namespace trainsitter

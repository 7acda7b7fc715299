#include <bit>

#include "policy/rules.hpp"

namespace trainsitter {
namespace {

// For attempts whose end the policy did not see, as when an allocation ends without warning.
void recount(PolicyState& state, std::span<const Attempt> attempts) {
  state.restarts = state.fruitless_attempts = 0;
  state.furthest_step.reset();
  for (const Attempt& attempt : attempts) {
    const auto reached = attempt.last_reading.transform([](const StepMark& mark) { return mark.index; });
    state.fruitless_attempts = reached > state.furthest_step ? 0 : state.fruitless_attempts + 1;
    state.furthest_step = std::max(state.furthest_step, reached);
    state.restarts += attempt.failure && attempt.failure->cause == Cause::preempted ? 0 : 1;
  }
}

void begin_attempt(PolicyState& state, const JobReport& job) {
  const AttemptState last = std::exchange(state.attempt, {.number = job.attempt});
  if (!last.is_over || last.number + 1 != job.attempt) recount(state, job.earlier_attempts);
  if (last.restart) state.attempt.given = last.restart->checkpoint;
  if (job.first.checkpoint) state.attempt.given = mark_of(&*job.first.checkpoint);
  state.attempt.obstacles = last.restart ? last.restart->obstacles : job.first.obstacles;
  state.attempt.follows_rise = last.stop && last.stop->ground == StopOrder::Ground::rise;
  state.attempt.has_seen_checkpoint = last.restart && state.attempt.given && last.has_seen_checkpoint;
}

void remember(PolicyState& state, const Situation& situation) {
  const auto& [options, run, judgement, job] = situation;
  if (run.training.longest_pause > std::max(Seconds{60}, state.longest_pause))
    state.longest_pause = run.training.longest_pause;
  if (job.allocation && std::exchange(state.allocation, job.allocation->number) != job.allocation->number)
    state.warning.reset();
  if (job.is_warned && !state.warning) state.warning = {mark_of(run.newest_good()), run.training.steps_are_over()};
  if (const auto& last = run.training.last; last && last->position.index > 0) {
    if (last->position.index < state.attempt.stage_reached) state.attempt.stage_began = last->time;
    state.attempt.stage_reached =
        static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(last->position.index)));
  }

  const CheckpointReport* const newest = run.newest_good();
  if (newest == nullptr || state.attempt.restart) return;
  // The sample of an earlier attempt may show one that has been moved aside since.
  state.attempt.has_seen_checkpoint |= run.checkpoints->survey.time >= run.attempt_began;
  const auto& logged = run.checkpoints->logged_at_newest;
  const auto is_known = [&](const Save& save) { return is_same_time(save.written, newest->written); };
  if (!logged || std::ranges::any_of(state.saves, is_known)) return;
  constexpr std::size_t most_saves = 32;
  if (state.saves.size() >= most_saves) state.saves.erase(state.saves.begin());
  state.saves.push_back(
      {newest->written, logged->position.index, logged->loss, logged->loss_noise, run.training.progress.first_loss});
}

void heed_owner(Decision& decision, const RunSnapshot& run) {
  const OwnerRequests& requests = run.requests;
  if (std::exchange(decision.state.is_held, requests.holds) != requests.holds)
    note(decision, "hold", requests.holds ? "automatic actions are on hold" : "the hold has ended");
  const CheckpointReport* const saved = run.newest_good();
  const bool has_saved = requests.stops_after_checkpoint && saved != nullptr && saved->is_surely_whole &&
                         saved->written > *requests.stops_after_checkpoint;
  if ((requests.stops || has_saved) && !std::exchange(decision.state.attempt.is_asked_to_stop, true))
    note(decision, "stop", "stopping the job, as asked");
}

void look_after_checkpoints(Decision& decision, const Situation& situation) {
  const auto& [options, run, judgement, job] = situation;
  AttemptState& attempt = decision.state.attempt;
  if (!run.checkpoints || attempt.restart) return;
  const std::int64_t reached = run.training.progress.position.value_or(Position{}).index;
  const Seconds interval = run.training.usual_interval.value_or(Seconds{0});
  std::vector<Onset> troubles;
  bool is_recent = false;
  for (const Finding& finding : judgement.findings) {
    if (finding.cleared || finding.severity == Severity::info || !is_about_numbers(finding)) continue;
    troubles.push_back({finding.step.value_or(reached), finding.time.value_or(run.time) - interval / 2, reached});
    is_recent |= run.time - troubles.back().time <= 100 * interval;
  }
  if (!troubles.empty()) troubles.push_back(onset_of_trouble(decision.state, situation));
  if (is_recent != job.is_spare_pinned) decision.actions.emplace_back(PinSpare{is_recent});
  if (decision.state.is_held) return;
  if (options.recovery.auto_restart && run.training.first && !job.end && !attempt.obstacles.empty())
    decision.actions.emplace_back(ClearObstacles{std::exchange(attempt.obstacles, {})});
  if (!run.checkpoints_are_new) return;
  if (options.prunes && needs_pruning(*run.checkpoints, options.prunes_at_percent)) {
    decision.actions.emplace_back(PruneCheckpoints{std::move(troubles)});
  } else if (options.recovery.save_every && needs_pruning(*run.checkpoints, std::nullopt)) {
    // Saves that we have added must not fill a disk on which the job alone would have fitted.
    decision.actions.emplace_back(PruneCheckpoints{std::move(troubles), true});
  }
}

}  // namespace

bool needs_pruning(const CheckpointSample& checkpoints, std::optional<double> percent) {
  const CheckpointReport* const newest = checkpoints.survey.newest_good();
  const auto& disk = checkpoints.disk;
  if (!disk || newest == nullptr) return false;
  const bool too_few_inodes = disk->available_inodes && *disk->available_inodes < 2 * (newest->files + 1);
  return disk->room() < 2 * newest->bytes || too_few_inodes || (percent && disk->used_percent() > *percent);
}

Decision decide(PolicyState state, const Situation& situation) {
  Decision decision{std::move(state)};
  const AttemptState& attempt = decision.state.attempt;
  if (attempt.number != situation.job.attempt) begin_attempt(decision.state, situation.job);
  remember(decision.state, situation);
  heed_owner(decision, situation.run);
  if (situation.job.end) {
    if (!attempt.is_over) consider_probe(decision, situation);
    if (!attempt.is_over) conclude_attempt(decision.state, situation);
    look_after_checkpoints(decision, situation);
    consider_going_on(decision, situation);
  } else if (!attempt.is_over) {
    consider_stopping(decision, situation);
    consider_probe(decision, situation);
    look_after_checkpoints(decision, situation);
  }
  return decision;
}

}  // namespace trainsitter

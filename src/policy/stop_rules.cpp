#include "base/text.hpp"
#include "judge/failure/failure_advice.hpp"
#include "policy/rules.hpp"

namespace trainsitter {
namespace {

using Ground = StopOrder::Ground;

struct Proposal {
  StopOrder order;
  std::string reason;
};

Failure failure_over(const Finding& finding, const Situation& situation) {
  const bool is_hang = finding.kind == FindingKind::hang || finding.kind == FindingKind::stall;
  Failure failure = failure_of(
      is_hang ? Cause::hang : (finding.kind == FindingKind::non_finite ? Cause::non_finite : Cause::finding));
  failure.message = finding.message;
  failure.evidence = finding.evidence;
  if (!is_hang) failure.advice = finding.advice;
  if (const auto& stuck = situation.judgement.stuck_ranks; is_hang && stuck) {
    failure.message += " " + stuck->message;
    failure.advice = stuck->advice;
    failure.rank = stuck->rank;
    failure.ranks = stuck->ranks;
    failure.node = stuck->node;
  }
  return failure;
}

// What a log showed before we came is not ours to act on, unless it still holds.
bool is_current(const Finding& finding, const RunSnapshot& run) {
  const bool may_be_stale = follows_from_series(finding) && !run.training.first;
  return !may_be_stale && finding.severity != Severity::info && (!finding.cleared || finding.time >= run.attempt_began);
}

const Finding* open_critical(FindingKind kind, const Situation& situation) {
  const std::vector<Finding>& findings = situation.judgement.findings;
  const auto found = std::ranges::find_if(findings, [&](const Finding& one) {
    return one.kind == kind && !one.cleared && one.severity == Severity::critical && is_current(one, situation.run);
  });
  return found == findings.end() ? nullptr : &*found;
}

void spare(Decision& decision, const std::string& why) {
  if (!std::exchange(decision.state.attempt.has_told_of_sparing, true))
    note(decision, "spare", "leaving the job to run: " + why);
}

bool starts_over(const LoggedStep& first, const Save& save) {
  const Position& position = first.position;
  // A first reading comes after the checkpoint's step, unless it counts within a later epoch.
  const bool in_first_epoch = position.epoch.value_or(0) < 1 || (position.epoch == 1 && position.total_epochs);
  if (!position.is_step || !in_first_epoch || position.index + 1 >= save.step / 2) return false;
  if (!first.loss || !save.loss || !save.loss_at_start) return true;
  // Some jobs load their weights, and count from 1 again.
  const double from_saved = std::abs(*first.loss - *save.loss);
  const double from_start = std::abs(*first.loss - *save.loss_at_start);
  const bool may_be_noise = save.loss_noise > std::abs(*save.loss) / 25 && from_saved < 5 * save.loss_noise;
  return from_start == 0 || (from_saved >= from_start && !may_be_noise);
}

std::optional<std::string> evidence_of_starting_over(const PolicyState& state, const Situation& situation) {
  const auto& given = state.attempt.given;
  const TrainingStatus& training = situation.run.training;
  const ProbeFacts& probe = situation.run.probe;
  if (!given) return std::nullopt;
  const auto save =
      std::ranges::find_if(state.saves, [&](const Save& one) { return is_same_time(one.written, given->written); });
  // The probe's count may begin anew in a job that has resumed.
  const bool steps_tell = training.first && !training.counted_by_probe && save != state.saves.end();
  if (steps_tell && training.first->position.index >= save->step) return std::nullopt;
  if (!probe.starts_over_at.empty())
    return fmt::format("it was about to save {}, and had not read {}", probe.starts_over_at, printable(given->path));
  // It may have gone on to another fold, and the probe will say if it comes to overwrite anything.
  const bool is_guarded = probe.is_resuming || (situation.options.finds_checkpoints && probe.sees_saves);
  // After a rise, the job was alive until we stopped it.
  if (!steps_tell || is_guarded || state.attempt.follows_rise || !starts_over(*training.first, *save))
    return std::nullopt;
  return fmt::format("it began at {}, and was given {}, which was saved after {}", describe(training.first->position),
                     printable(given->path), describe(Position{.index = save->step, .is_step = true}));
}

std::optional<Proposal> for_not_resuming(const PolicyState& state, const Situation& situation) {
  const auto evidence = evidence_of_starting_over(state, situation);
  if (!evidence) return std::nullopt;
  Failure failure = failure_of(Cause::not_resuming);
  failure.evidence = *evidence;
  failure.advice =
      advice_on_resuming(situation.run.probe) + (state.attempt.number == 1 ? " To train anew, add --fresh." : "");
  return Proposal{{Ground::final, Haste::at_once, failure}, "it is not resuming from its checkpoint"};
}

std::optional<Proposal> for_stop_on(const Situation& situation) {
  for (const Finding& finding : situation.judgement.findings) {
    if (situation.options.recovery.stop_on.contains(finding.kind) && is_current(finding, situation.run))
      return Proposal{{Ground::final, Haste::gently, failure_over(finding, situation)},
                      fmt::format("{}, as --stop-on asks", name_of(finding.kind))};
  }
  return std::nullopt;
}

std::optional<Proposal> for_hang(Decision& decision, const Situation& situation) {
  const auto& hang = situation.judgement.hang;
  const TrainingStatus& training = situation.run.training;
  if (!hang) return std::nullopt;
  if (training.steps_are_over())
    return Proposal{{Ground::final, Haste::gently}, "it has finished its steps and does not exit"};
  const Finding* const finding = open_critical(FindingKind::hang, situation);
  const auto step = training.position().transform([](const Position& position) { return position.index; });
  // What comes back at the same step may be part of the job.
  const int times_before = hang->by_fixed_limit ? 0 : decision.state.hangs.times_at(step);
  if (times_before >= 2) spare(decision, "it has stalled at this step three times, so a restart does not help");
  if (finding == nullptr || times_before >= 2 || (times_before == 1 && hang->waited < 4 * hang->patience))
    return std::nullopt;
  decision.state.hangs.note(step);
  return Proposal{{Ground::hang, Haste::firmly, failure_over(*finding, situation)}, "hang"};
}

// A job whose loss is finite is stopped only if it is sure to be started again, from before the rise.
std::optional<Proposal> for_rise(Decision& decision, const Situation& situation) {
  const auto& [options, run, judgement, job] = situation;
  const Finding* const finding = open_critical(FindingKind::divergence, situation);
  if (finding == nullptr || !run.training.rise_lasts || !run.checkpoints) return std::nullopt;
  const auto& until = decision.state.rolled_back_until;
  const std::int64_t reached = run.training.progress.position->index;
  if (until && finding->step.value_or(reached) <= *until + margin_at(*until)) {
    spare(decision, "its loss has risen again where it did before, which may be as planned");
    return std::nullopt;
  }
  const Onset onset = onset_of_trouble(decision.state, situation);
  const auto is_before = [&](const CheckpointReport& one) { return one.good && onset.comes_after(one); };
  const auto& spare = run.checkpoints->in_spare;
  const bool can_go_back =
      std::ranges::any_of(run.checkpoints->survey.current, is_before) || (spare && is_before(*spare));
  const bool will_resume = !options.finds_checkpoints || run.probe.is_handed || !options.recovery.resume_words.empty();
  if (!can_go_back || !will_resume || !job.can_restart || lack_of_restarts(decision.state, situation))
    return std::nullopt;
  decision.state.rolled_back_until = reached;
  return Proposal{{Ground::rise, Haste::firmly, failure_over(*finding, situation), onset}, "divergence"};
}

std::optional<Proposal> for_recovery(Decision& decision, const Situation& situation) {
  const TrainingStatus& training = situation.run.training;
  if (auto proposal = for_hang(decision, situation)) return proposal;
  if (training.steps_are_over()) return std::nullopt;
  if (const CheckpointReport* const broken = checkpoint_with_nan(decision.state, situation.run)) {
    return Proposal{
        {Ground::non_finite, Haste::firmly, failure_for(*broken), onset_of_trouble(decision.state, situation)},
        "its checkpoint holds NaN"};
  }
  const Finding* const broken = open_critical(FindingKind::non_finite, situation);
  if (broken == nullptr || !training.loss_stays_broken) return for_rise(decision, situation);
  return Proposal{{Ground::non_finite, Haste::firmly, failure_over(*broken, situation),
                   onset_of_trouble(decision.state, situation)},
                  "non_finite"};
}

std::optional<Proposal> for_time_limit(const PolicyState& state, const Situation& situation) {
  const auto& [options, run, judgement, job] = situation;
  if (!job.allocation || !job.allocation->requeues || !job.can_restart) return std::nullopt;
  const bool has_saved = has_saved_since_warning(state, run);
  if (!(has_saved || job.allocation->is_about_to_end) || is_done_in_time(state, run.training) ||
      will_finish_in_time(situation))
    return std::nullopt;
  return Proposal{{Ground::time_limit, Haste::gently},
                  has_saved ? printable(run.newest_good()->path) + " is good" : "its time is nearly up"};
}

std::optional<Proposal> propose(Decision& decision, const Situation& situation) {
  const bool recovers = situation.options.recovery.auto_restart;
  auto proposal =
      recovers || situation.options.recovery.is_resumed ? for_not_resuming(decision.state, situation) : std::nullopt;
  if (!proposal) proposal = for_stop_on(situation);
  if (!proposal && recovers) proposal = for_recovery(decision, situation);
  return proposal ? proposal : for_time_limit(decision.state, situation);
}

}  // namespace

const CheckpointReport* checkpoint_with_nan(const PolicyState& state, const RunSnapshot& run) {
  // Some models keep a NaN in a weight that they do not use, so it must be new, and no loss may say otherwise.
  if (!run.checkpoints || (run.training.last && run.training.last->loss)) return nullptr;
  const CheckpointReport* const good = run.newest_good();
  if (!state.attempt.has_seen_checkpoint && !run.checkpoints->in_spare) return nullptr;
  const std::vector<CheckpointReport>& all = run.checkpoints->survey.current;
  const auto found = std::ranges::find_if(all, [&](const CheckpointReport& one) {
    return one.has_nan && one.written > run.attempt_began && (good == nullptr || one.written > good->written);
  });
  return found == all.end() ? nullptr : &*found;
}

Failure failure_for(const CheckpointReport& with_nan) {
  Failure failure = failure_of(Cause::non_finite);
  failure.message = "The job's weights became NaN.";
  failure.evidence = printable(fmt::format("in {}, {}", with_nan.path, with_nan.reason));
  return failure;
}

Onset onset_of_trouble(const PolicyState& state, const Situation& situation) {
  const RunSnapshot& run = situation.run;
  if (const CheckpointReport* const broken = checkpoint_with_nan(state, run)) {
    const std::int64_t step = broken->stored_step.value_or(broken->step.value_or(0));
    return {step, broken->written, step, {}, {}, state.attempt.stage_began};
  }
  const std::int64_t reached = run.training.progress.position.value_or(Position{}).index;
  const Seconds interval = run.training.usual_interval.value_or(Seconds{0});
  Onset onset{reached, run.time, reached, {}, {}, state.attempt.stage_began};
  for (const Finding& finding : situation.judgement.findings) {
    if (finding.cleared || finding.severity == Severity::info || finding.kind > FindingKind::grad_norm) continue;
    // An epoch may be saved just before its line is printed.
    const Time time = finding.time.value_or(run.time) - interval / 2;
    if (finding.kind == FindingKind::non_finite) {
      onset.fatal_step = finding.step.value_or(reached);
      onset.fatal_time = time;
    } else if (run.training.loss_stays_broken && run.time - time > 100 * interval) {
      // The job has trained on with it for long, so it is how this job goes.
      continue;
    }
    onset.step = std::min(onset.step, finding.step.value_or(reached));
    onset.time = std::min(onset.time, time);
  }
  // A slow rise is found long after it began.
  for (const Save& save : state.saves) {
    if (save.written > std::max(run.attempt_began, onset.stage_began) && save.step >= onset.step)
      onset.time = std::min(onset.time, save.written - Seconds{0.001});
  }
  return onset;
}

bool will_finish_in_time(const Situation& situation) {
  const auto& eta = situation.run.training.progress.eta;
  const auto left = situation.job.allocation.value_or(AllocationStatus{}).time_left;
  return eta && left > 1.25 * *eta && left < Seconds{3600};
}

bool has_saved_since_warning(const PolicyState& state, const RunSnapshot& run) {
  const CheckpointReport* const newest = run.newest_good();
  if (!state.warning || newest == nullptr || !newest->is_surely_whole) return false;
  const auto& before = state.warning->newest_checkpoint;
  if (!before) return true;
  // While "last.ckpt" is being rewritten, the newest good one is an older one.
  return is_same_time(newest->written, before->written) ? printable(newest->path, 4096) != printable(before->path, 4096)
                                                        : newest->written > before->written;
}

bool is_done_in_time(const PolicyState& state, const TrainingStatus& training) {
  return training.loop_end == LoopEnd::complete ||
         (training.steps_are_over() && (!state.warning || state.warning->steps_were_over));
}

void consider_stopping(Decision& decision, const Situation& situation) {
  AttemptState& attempt = decision.state.attempt;
  if (situation.job.is_being_stopped || situation.run.has_ended) return;
  if (attempt.is_asked_to_stop || attempt.stop) {
    decision.actions.emplace_back(StopJob{attempt.stop ? attempt.stop->haste : Haste::gently});
    return;
  }
  const auto proposal = decision.state.is_held ? std::nullopt : propose(decision, situation);
  if (!proposal) return;
  attempt.stop = proposal->order;
  const bool is_for_time = attempt.stop->ground == Ground::time_limit;
  note(decision, is_for_time ? "wait" : "stop",
       (is_for_time ? "stopping the job, since " : "stopping the job: ") + proposal->reason);
  decision.actions.emplace_back(StopJob{attempt.stop->haste, !is_for_time && attempt.stop->haste != Haste::at_once});
}

}  // namespace trainsitter

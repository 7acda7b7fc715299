#include "control/supervisor.hpp"

#include "judge/failure/failure_advice.hpp"
#include "judge/hang/whereabouts.hpp"
#include "judge/why/diagnose.hpp"
#include "store/run_folder.hpp"

namespace trainsitter {
namespace {

PolicyOptions policy_options(const SupervisorOptions& options) {
  const CheckpointOptions& checkpoints = options.observer.checkpoints;
  return {options.recovery,         checkpoints.folder.has_value(),
          checkpoints.auto_cleanup, checkpoints.cleanup_percent,
          options.knows_command,    !checkpoints.folder};
}

}  // namespace

PolicyState read_policy_state(const Path& folder) {
  return folder.empty() ? PolicyState{} : decode_policy_state(read_file(folder / policy_file).value_or(""));
}

Supervisor::Supervisor(const SupervisorOptions& options, RunRecorder& recorder, JobControl& job, Fd gpu_lease)
    : options_{policy_options(options)},
      prune_rules_{options.observer.checkpoints.rules},
      recorder_{recorder},
      job_{job},
      observer_{options.observer, steady_now()},
      judge_{options.observer.sources.analysis.limits, options.observer.checkpoints.pruned_to()},
      notifier_{options.notifier},
      scheduler_{scheduler_of(recorder.record(), options.recovery.requeue)},
      gpu_swap_{options.pick, std::move(gpu_lease)},
      show_upload_{options.show_upload},
      state_{read_policy_state(recorder.folder())},
      report_{.attempt = static_cast<int>(recorder.record().attempts.size())} {
  observer_.set_given_gpus(gpu_swap_.leased());
  judge_.recall_pause(state_.longest_pause);
  const RecordedProcess& front = recorder.record().front;
  if (options.mirror) mirror_.emplace(*options.mirror, recorder.folder(), writer_id_of({front.pid, front.start_ticks}));
}

void Supervisor::continue_run(std::string_view why) {
  observer_.continue_from(recorder_.record());
  judge_.judge(observer_.take_snapshot(steady_now()));
  notifier_.continue_after(judge_.judgement().findings, recorder_.close_findings_of_last_watcher(why));
}

void Supervisor::go_live(Time attempt_began, const Resume& first) {
  observer_.go_live(recorder_.writer(), recorder_.record().started, report_.attempt, attempt_began);
  report_.first = first;
  recorder_.note_checkpoint(first.checkpoint);
  for (const Note& one : first.notes) note(one);
}

void Supervisor::recall_origin(const std::optional<CheckpointReport>& first, std::span<const Save> saves) {
  if (first) origin_ = first->path;
  if (state_.saves.empty()) state_.saves.assign(saves.begin(), saves.end());
}

std::optional<RunOutcome> Supervisor::run() {
  while (job_.wait(*this, has_event_ ? steady_now() : observer_.next_tick())) {
    if (auto outcome = step(steady_now())) return outcome;
  }
  return std::nullopt;
}

Time Supervisor::next_duty() const {
  // The ranks stand still while they agree on a save.
  const bool awaits_ranks = report_.orders && report_.orders->orders.save > answered_order_;
  return awaits_ranks || attempt_has_ended() ? Time{} : observer_.next_sample();
}

void Supervisor::begin_attempt(int number, const ProcessId& job) {
  if (number <= report_.attempt) return;
  const Time now = steady_now();
  recorder_.begin_attempt(number, job.pid, now);
  recorder_.note_checkpoint(std::exchange(next_checkpoint_, std::nullopt));
  observer_.begin_attempt(number, job, now);
  if (scheduler_) scheduler_->begin_attempt();
  report_ = {.attempt = number, .is_spare_pinned = report_.is_spare_pinned, .allocation = report_.allocation};
  has_event_ = true;
}

void Supervisor::end_attempt(const AttemptEnd& end, std::string_view stop_grounds) {
  has_event_ = true;
  if (attempt_has_ended()) {
    AttemptEnd& known = report_.end ? *report_.end : *pending_end_;
    known.is_last |= end.is_last;
    if (end.exit && end.exit->stop_signal) ++stop_signals_;
    if (known.exit && end.exit && end.exit->stop_signal) known.exit->stop_signal = end.exit->stop_signal;
    return;
  }
  // The watcher that ordered the stop may have had no folder to save its state in.
  if (PolicyState earlier = decode_policy_state(stop_grounds); earlier.attempt.stop && !state_.attempt.stop)
    state_ = std::move(earlier);
  observer_.finish(steady_now(), keep_waiting_);
  pending_end_ = end;
}

void Supervisor::take_sigterm() {
  has_event_ = report_.is_terminated = true;
  terminated_ = steady_now();
}

void Supervisor::take_warning(int signal, bool job_has_it) {
  if (!scheduler_) return;
  has_event_ = report_.is_warned = true;
  const bool is_heard = observer_.pass_on_warning(signal, job_has_it);
  const bool requeues = !report_.allocation || report_.allocation->requeues;
  const char* const when = options_.watches_checkpoints || (report_.orders && report_.orders->grace > Seconds{0})
                               ? "after its next good checkpoint"
                               : "when it exits";
  note({"warned", fmt::format("{} warns of the time limit{}{}", signal_name(signal),
                              is_heard ? "" : ", and no process handles it",
                              requeues ? fmt::format("; if unfinished, the job is requeued {}", when) : "")});
}

void Supervisor::note(const Note& note) {
  recorder_.note(note.action, note.message);
  notifier_.tell(note);
}

std::optional<RunOutcome> Supervisor::step(Time now) {
  const bool has_news = observer_.tick(now);
  if (notifier_.wants_metrics(now)) notifier_.publish(verdict(), now);
  if (!std::exchange(has_event_, false) && !has_news) return std::nullopt;
  RunSnapshot run = observer_.take_snapshot(now);
  const Judgement judgement = judge(run);
  if (pending_end_) report_.end = explain(*std::exchange(pending_end_, std::nullopt), run.training);
  tell_news(judgement.findings);
  mention_bottleneck(run);
  if (std::exchange(last_progress_, run.training.last_progress) != run.training.last_progress && run.training.last)
    notifier_.tell_of_step(now);
  if (run.probe.order.is_answered) answered_order_ = run.probe.order.id;
  job_.take_progress(run.training);
  recorder_.update(run, judgement.findings, observer_);
  return act(run, judgement);
}

Judgement Supervisor::judge(RunSnapshot& run) {
  run.has_ended |= attempt_has_ended();
  if (run.checkpoints_are_new) checkpoints_ = run.checkpoints;
  if (mirror_) {
    if (run.checkpoints_are_new) mirror_->offer(*observer_.verified_checkpoints());
    run.mirror = mirror_->status();
    run.mirror->is_given_up = has_given_up_mirror_;
  }
  options_.watches_checkpoints |= run.checkpoints && run.checkpoints->survey.count > 0;
  if (scheduler_) report_.allocation = scheduler_->tick(*observer_.tree(), run.time);
  judge_.judge(run, report_.allocation);
  if (judge_.lacks_whereabouts()) judge_.take_whereabouts(run.has_ended ? "" : save_evidence());
  return judge_.judgement();
}

std::optional<Failure> Supervisor::failure(const std::optional<JobExit>& exit) const {
  return observer_.failure(exit, judge_.fatal_gpu_fault(observer_.last_progress().value_or(Time{})));
}

AttemptEnd Supervisor::explain(AttemptEnd end, const TrainingStatus& training) const {
  if (end.exit && !end.exit->stop_signal && !end.stopped_by_us)
    end.exit->stop_signal = observer_.caught_stop_signal(recorder_.record().attempts.back().pid);
  end.failure = failure(end.exit);
  // An error that the job may have caught does not show that it failed.
  if (!end.exit && observer_.tree() != nullptr && !training.steps_are_over() && !failure(JobExit{})) {
    if (!end.failure) end.failure = failure_of_early_end(training.progress);
    end.has_vanished = true;
  }
  if (scheduler_ && end.failure) {
    scheduler_->explain(*end.failure);
    end.was_cancelled = scheduler_->was_cancelled(*end.failure);
  }
  return end;
}

void Supervisor::tell_news(std::span<const Finding> findings) {
  for (const Finding& finding : notifier_.tell(findings)) recorder_.writer().write_finding(finding, steady_now());
  for (const std::vector<Note>& notes : {observer_.take_notes(), cleanup_.take_notes(), notifier_.take_notes(),
                                         scheduler_ ? scheduler_->take_notes() : std::vector<Note>{}}) {
    for (const Note& one : notes) note(one);
  }
  if (const auto trouble = recorder_.writer().take_trouble())
    notifier_.tell(Note{"trouble", trouble->message + "; the job goes on, but its record is incomplete"});
}

void Supervisor::mention_bottleneck(const RunSnapshot& run) {
  const auto& first = run.training.first;
  if (has_mentioned_bottleneck_ || !run.load || !first || run.time - first->time > Seconds{300}) return;
  const auto bottleneck = clear_bottleneck(*run.load);
  if (!bottleneck || bottleneck->kind == FindingKind::startup) return;
  has_mentioned_bottleneck_ = true;
  note({"bottleneck",
        fmt::format("this run is slow. {} ({}). {}", bottleneck->message.substr(0, bottleneck->message.size() - 1),
                    bottleneck->evidence, bottleneck->advice)});
}

// Returns where the ranks are.
std::string Supervisor::save_evidence() {
  const auto snapshot = observer_.take_evidence();
  if (!snapshot) return "";
  evidence_saved_ = steady_now();
  // A job that stalls at every evaluation must not fill its folder, so the last file is written over.
  constexpr int most_files = 50;
  int number = 1;
  const auto file = [&] { return recorder_.folder() / fmt::format("evidence-{}.txt", number); };
  while (number < most_files && is_present(file())) ++number;
  if (!recorder_.folder().empty() && replace_file(file(), snapshot_text(*snapshot)))
    note({"evidence", "saved the state of each process in " + printable(file().native())});
  return whereabouts_of(*snapshot);
}

Verdict Supervisor::verdict() const {
  Verdict verdict = observer_.verdict();
  verdict.findings = judge_.judgement().findings;
  job_.complete(verdict);
  return verdict;
}

Verdict Supervisor::close(const RunOutcome& outcome) {
  finish_cleanup();
  finish_mirror();
  settle_spare();
  Verdict last = verdict();
  last.failure = outcome.failure;
  last.progress.finished = outcome.has_finished;
  if (!last.progress.finished) last.progress.eta.reset();
  Observations run = observer_.observations(true);
  run.is_live = false;
  last.bottleneck = clear_bottleneck(std::move(run));
  recorder_.close(outcome.state, outcome.exit_status, last, observer_, steady_now());
  job_.complete(last);
  return last;
}

void Supervisor::send_last_alert(const Verdict& verdict) {
  notifier_.tell_of_end(verdict, keep_waiting_);
  for (const Note& one : notifier_.take_notes()) note(one);
  gpu_swap_.release();
}

}  // namespace trainsitter

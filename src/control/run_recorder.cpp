#include "control/run_recorder.hpp"

#include "host/machine.hpp"
#include "judge/failure/failure_advice.hpp"

namespace trainsitter {
namespace {

std::optional<FindingKind> worst_open(std::span<const Finding> findings) {
  const Finding* worst = nullptr;
  for (const Finding& finding : findings) {
    if (!finding.cleared && finding.severity > (worst != nullptr ? worst->severity : Severity::info)) worst = &finding;
  }
  return worst != nullptr ? std::optional{worst->kind} : std::nullopt;
}

bool is_requeued(const RunRecord& stored, const RunRecord& fresh) {
  return fresh.slurm && fresh.slurm->restart_count > (stored.slurm ? stored.slurm->restart_count : 0);
}

auto newest_good_of(const CheckpointReport* newest) {
  return newest != nullptr ? std::pair{newest->path, newest->written} : std::pair{std::string{}, Time{}};
}

}  // namespace

RunRecorder::RunRecorder(Path folder, RunRecord record, const JobStart& start)
    : folder_{std::move(folder)}, record_{std::move(record)}, writer_{folder_, host_name(), wall_now()} {
  const RunRecord fresh = record_;
  if ((start.earlier_watchers > 0 || start.attempt > 1) && !folder_.empty())
    record_ = read_run_record(folder_).value_or(record_);
  setup_.emplace(folder_, !record_.setup.git, record_.trials);
  record_.state = RunState::running;
  record_.ended.reset();
  record_.host = host_name();
  record_.pid_space = pid_space();
  record_.front = {start.front.pid, start.front.start_ticks};
  if (const auto self = process_status(::getpid())) record_.watcher = {self->id.pid, self->id.start_ticks};
  if (record_.attempts.empty()) {
    // Without a folder, all that is known of earlier attempts is their number.
    record_.attempts.resize(static_cast<std::size_t>(start.attempt),
                            {.started = record_.started, .pid = start.job.pid});
    record_.setup.hyperparameters = hyperparameters_in(record_.command);
    note("start", shell_command(record_.command));
  } else if (start.earlier_watchers == 0 || is_requeued(record_, fresh)) {
    take_up(fresh, start);
  } else {
    note("watcher_restarted", "the watcher died and was started again");
    begin_attempt(start.attempt, start.job.pid, steady_now());
  }
  write(steady_now());
}

void RunRecorder::take_up(const RunRecord& fresh, const JobStart& start) {
  const bool by_slurm = is_requeued(record_, fresh);
  Attempt& last = record_.attempts.back();
  last.requeued = true;
  if (!last.ended) {
    last.ended = record_.updated;
    last.failure = failure_of(by_slurm ? Cause::preempted : Cause::unknown);
    last.failure->evidence = by_slurm ? "its allocation ended without warning" : "its supervisor was lost";
  }
  record_.command = fresh.command;
  record_.settings = fresh.settings;
  record_.slurm = fresh.slurm;
  record_.launch = fresh.launch;
  record_.exit_status.reset();
  record_.failure.reset();
  note("continue", (by_slurm ? "going on in a new allocation, on " : "resumed on ") + record_.host);
  begin_attempt(start.attempt, start.job.pid, steady_now());
}

void RunRecorder::note(std::string action, std::string message) {
  writer_.write_action({steady_now(), std::move(action), std::move(message)});
}

void RunRecorder::update(const RunSnapshot& run, std::span<const Finding> findings, const RunObserver& observer) {
  const Time now = run.time;
  const TrainingStatus& training = run.training;
  const Progress& progress = training.progress;
  Attempt& attempt = record_.attempts.back();
  if (training.first && !attempt.ended) {
    attempt.first_reading =
        attempt.first_reading.value_or(StepMark{training.first->time, training.first->position.index});
    attempt.last_reading = {training.last->time, training.last->position.index};
  }
  // The series cannot be read back without these, so they are not left to wait.
  const auto essentials = [](const Progress& p) {
    return std::tuple{p.loss_choice.series, p.position && p.position->is_step,
                      p.position ? p.position->total_steps : std::nullopt, p.finished};
  };
  // Often at first, so that `why` has an answer early.
  const Seconds age = now - (attempt.first_reading ? attempt.first_reading->time : attempt.started);
  const Seconds interval = std::clamp(age / 4, Seconds{2.5}, Seconds{30});
  const std::vector<Gpu> gpus = observer.gpus();
  const bool same_gpus = gpus.empty() || std::ranges::equal(gpus, record_.gpus, {}, &Gpu::uuid, &Gpu::uuid);
  const bool same_nodes = std::ranges::equal(
      observer.nodes(now), record_.nodes,
      [](const Node& one, const Node& other) { return one.state == other.state && one.ranks == other.ranks; });
  const auto open_before = std::exchange(record_.open_finding, worst_open(findings));
  // `wait` learns of it here.
  const bool same_checkpoint = newest_good_of(run.newest_good()) ==
                               newest_good_of(record_.checkpoints ? record_.checkpoints->newest_good() : nullptr);
  if (now - written_ < interval && same_checkpoint && essentials(progress) == essentials(record_.progress) &&
      same_gpus && same_nodes && open_before == record_.open_finding)
    return;
  record_.progress = progress;
  take_measurements(observer);
  setup_->tell_tensorboard(record_, writer_, now);
  write(now);
}

void RunRecorder::take_measurements(const RunObserver& observer) {
  observer.measure(record_);
  setup_->fill(record_);
  for (Node& node : record_.nodes) node.gpus.clear();
  if (record_.checkpoints) {
    constexpr std::ptrdiff_t most_kept = 12;
    std::vector<CheckpointReport>& all = record_.checkpoints->current;
    const CheckpointReport* const good = record_.checkpoints->newest_good();
    all.erase(all.begin(),
              all.begin() + std::clamp<std::ptrdiff_t>(std::ssize(all) - most_kept, 0,
                                                       good != nullptr ? good - all.data() : std::ssize(all)));
  }
  // Other people's processes are none of the record's business.
  for (Gpu& gpu : record_.gpus) gpu.processes.reset();
}

std::int64_t RunRecorder::close_findings_of_last_watcher(std::string_view why) {
  std::int64_t last_id = 0;
  for (Finding& finding : folder_.empty() ? std::vector<Finding>{} : read_journal(folder_).findings) {
    last_id = std::max(last_id, finding.id);
    // The series and the probe's facts are judged again, so those findings go on.
    if (finding.cleared || is_about_numbers(finding) || finding.from_tensors) continue;
    finding.cleared = fmt::format("not followed further, since {}", why);
    finding.severity = Severity::info;
    writer_.write_finding(finding, steady_now());
  }
  return last_id;
}

void RunRecorder::begin_attempt(int number, int pid, Time now) {
  if (std::ssize(record_.attempts) >= number) return;
  record_.attempts.push_back({.started = now, .pid = pid});
  write(now);
}

void RunRecorder::note_checkpoint(const std::optional<CheckpointReport>& checkpoint) {
  if (checkpoint && !checkpoint->counts_epochs) record_.attempts.back().resumed_from = checkpoint->step;
}

void RunRecorder::end_attempt(std::optional<int> exit_status, const std::optional<Failure>& failure,
                              const RunObserver& observer, Time now) {
  Attempt& attempt = record_.attempts.back();
  if (attempt.ended) return;
  take_measurements(observer);
  attempt.ended = now;
  attempt.exit_status = exit_status;
  attempt.failure = failure;
}

void RunRecorder::close(RunState state, std::optional<int> exit_status, const Verdict& verdict,
                        const RunObserver& observer, Time now) {
  take_measurements(observer);
  record_.ended = now;
  record_.exit_status = exit_status;
  record_.failure = verdict.failure;
  record_.state = state;
  record_.progress = verdict.progress;
  setup_->close(record_, writer_, now);
  note("end", std::string{name_of(state)});
  write(now);
}

void RunRecorder::write(Time now) {
  written_ = now;
  record_.updated = wall_now();
  writer_.write_record(record_);
}

}  // namespace trainsitter

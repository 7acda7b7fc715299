#include "control/watch.hpp"

#include <poll.h>

#include "base/secrets.hpp"
#include "control/attached_job.hpp"
#include "control/lineage.hpp"
#include "host/python_hook.hpp"
#include "host/signal_queue.hpp"
#include "query/stored_run.hpp"
#include "store/run_folder.hpp"

namespace trainsitter {
namespace {

std::vector<int> signals_that_end_watching() {
  std::vector<int> signals{SIGINT, SIGTERM};
  if (!is_ignored(SIGHUP)) signals.push_back(SIGHUP);
  return signals;
}

RunRecord record_for(const WatchOptions& options, const std::optional<ProcessId>& process) {
  const std::string line = process ? read_file(proc_path(process->pid, "cmdline")).value_or("") : "";
  const auto words = split(std::string_view{line}.substr(0, line.size() - 1), '\0');
  return {.name = "watch",
          .command = line.empty() ? std::vector<std::string>{}
                                  : mask_secrets(std::vector<std::string>{words.begin(), words.end()}),
          .directory = process ? link_target(proc_path(process->pid, "cwd")) : "",
          .settings = options.judging_settings,
          .reads_metrics = true,
          .watches_checkpoints = options.supervisor.observer.checkpoints.folder.has_value(),
          .started = wall_now(),
          .launch = {.was_attached = true}};
}

// A job that someone else started, as far as its log and its process show it.
class Watch final : public JobControl {
 public:
  Watch(const WatchOptions& options, const WatchReports& reports, std::optional<ProcessId> process,
        std::optional<AttachedJob> charge, const Path& folder)
      : options_{options},
        reports_{reports},
        process_{process},
        charge_{std::move(charge)},
        recorder_{
            folder,
            record_for(options, process),
            {.front = process_status(::getpid()).value_or(ProcessStatus{}).id, .job = process.value_or(ProcessId{})}},
        supervisor_{supervisor_options(folder), recorder_, *this} {}

  Result<Verdict> run() {
    if (const auto begun = begin(); !begun) return std::unexpected(begun.error());
    const auto outcome = supervisor_.run();
    if (!outcome) {
      recorder_.note("left", "the job is no longer watched, and may still be running");
      Verdict verdict = supervisor_.verdict();
      recorder_.close(RunState::stopped, std::nullopt, verdict, supervisor_.observer(), steady_now());
      return verdict;
    }
    failure_ = outcome->failure;
    Verdict verdict = supervisor_.close(*outcome);
    verdict.progress.eta.reset();
    verdict.run.reset();
    if (const auto record = read_run_record(options_.path); options_.is_run && record) {
      verdict.run = summary_of(options_.path, *record);
      if (verdict.run->state != RunState::lost) verdict.failure = record->failure;
    }
    reports_.end(verdict);
    supervisor_.send_last_alert(verdict);
    return verdict;
  }

  bool wait(Supervisor& supervisor, Time until) override {
    const Time now = steady_now();
    if (!supervisor.attempt_has_ended() && (has_stopped_it_ || has_ended(now))) {
      supervisor.end_attempt(
          {.exit = charge_ ? charge_->reap() : std::nullopt, .stopped_by_us = std::exchange(has_stopped_it_, false)});
      return true;
    }
    if (!process_ && !options_.is_run) weigh_failure(now);
    if (now >= next_status_ && !supervisor.attempt_has_ended()) {
      reports_.status(shown_verdict());
      next_status_ = now + options_.interval;
    }
    pollfd watched{signals_->fd(), POLLIN, 0};
    ::poll(&watched, 1, milliseconds_until(next_status_ > now ? std::min(until, next_status_) : until));
    return !signals_->take().has_value();
  }

  void take_progress(const TrainingStatus& training) override {
    if (std::exchange(last_progress_, training.last_progress) != training.last_progress) failure_.reset();
    loss_is_broken_ = training.loss_stays_broken;
  }

  void complete(Verdict& verdict) const override {
    // The run may be on another machine, and its supervisor knows which GPUs are its own.
    const auto record = options_.is_run ? read_run_record(options_.path) : fail("");
    if (record && !process_) {
      verdict.gpus = record->gpus;
      verdict.energy = record->energy;
      verdict.nodes = record->nodes;
    }
    if (record) verdict.run = summary_of(options_.path, *record);
    if (!record && supervisor_.attempt() > 1) verdict.run = {.attempts = supervisor_.attempt()};
    verdict.failure = failure_;
    if (failure_) verdict.progress.eta.reset();
  }

  void stop(Haste haste, std::string_view /*grounds*/) override {
    AttachedJob::stop(supervisor_.observer().tree()->clone(), haste);
    has_stopped_it_ = true;
  }

  bool can_restart() const override { return options_.restart_command.has_value(); }

  void restart(const Restart& restart) override {
    Restart with_hook = restart;
    if (!recorder_.folder().empty()) with_hook.variables.merge(install_python_hook(recorder_.folder()));
    const auto started = charge_->start_again(*options_.restart_command, with_hook, options_.path);
    if (started) return supervisor_.begin_attempt(supervisor_.attempt() + 1, *started);
    supervisor_.note({"give_up", "not restarting: " + started.error().message});
    supervisor_.end_attempt({.is_last = true});
  }

 private:
  CheckpointOwner owner_of_checkpoints(const Path& folder) const {
    const RunRecord& record = recorder_.record();
    const LineageRequest request{.checkpoints = options_.supervisor.observer.checkpoints,
                                 .runs_folder = options_.runs_folder,
                                 .command = identity_of(record.command, record.directory),
                                 .use = LineageRequest::Use::watches};
    const Lineage lineage = trace_lineage(request, {}).value_or(Lineage{});
    join_folder(folder, lineage, options_.runs_folder);
    return {.runs_folder = options_.runs_folder,
            .started = wall_now() - (process_ ? age_of(*process_) : Seconds{0}),
            .adopted = lineage.record.claims,
            .keeps_spare = options_.supervisor.recovery.auto_restart && options_.restart_command};
  }

  SupervisorOptions supervisor_options(const Path& folder) {
    const auto record = options_.is_run ? read_run_record(options_.path) : Result<RunRecord>{RunRecord{}};
    const bool reads_console = options_.is_run && (!record || !record->reads_metrics);
    SupervisorOptions options = options_.supervisor;
    options.observer.sources.logs = reads_console ? options_.path / output_file : options_.path;
    options.observer.folder = folder;
    options.observer.disk = options_.path;
    options.observer.owner = owner_of_checkpoints(folder);
    options.knows_command = options_.restart_command.has_value();
    options.notifier.show_finding = [this](const Finding& finding) {
      if (!failure_ || finding.kind != FindingKind::stall) options_.supervisor.notifier.show_finding(finding);
    };
    return options;
  }

  Result<> begin() {
    RunObserver& observer = supervisor_.observer();
    if (process_) observer.attach(ProcessTree::including(*process_));
    const auto read = observer.read_past([&](std::size_t bytes) {
      reports_.catching_up(bytes);
      return true;
    });
    reports_.catching_up(std::nullopt);
    if (!read && read.error().number != ENOENT) return read;
    signals_.emplace(signals_that_end_watching());
    const Time now = steady_now();
    const Time began = process_ ? now - age_of(*process_) : now;
    supervisor_.go_live(began);
    if (const Path& own = recorder_.record().directory;
        options_.restart_command && charge_ && own != link_target(proc_path(::getpid(), "cwd"))) {
      supervisor_.note({"trouble", fmt::format("--restart-command will run in this folder, and the job runs in {}",
                                               printable(own.native()))});
    }
    // The log's steps so far are an earlier job's.
    constexpr Seconds slack{2};
    if (process_ && observer.last_progress() < began - slack) observer.begin_attempt(1, std::nullopt, now);
    next_status_ = now + std::min(options_.interval, Seconds{process_ ? 1.5 : 0.3});
    return {};
  }

  bool has_ended(Time now) {
    if (supervisor_.observer().has_ended()) return true;
    if (!options_.is_run || now < next_look_at_run_) return false;
    next_look_at_run_ = now + Seconds{1};
    return state_of_run(options_.path).value_or(RunState::running) != RunState::running;
  }

  // With only a log to go by, an error counts as the job's death once the log has gone quiet after it.
  void weigh_failure(Time now) {
    const bool is_quiet = now - supervisor_.observer().output_grew_at().value_or(Time{}) > Seconds{2};
    if (!last_progress_ || std::exchange(has_weighed_failure_, is_quiet) || !is_quiet) return;
    const auto before = std::exchange(failure_, supervisor_.failure(std::nullopt));
    // The finding has said so already, and the job may well be running.
    if (failure_ && failure_->cause == Cause::non_finite && !before && loss_is_broken_) failure_.reset();
    if (failure_ && (!before || before->cause != failure_->cause)) reports_.failure(shown_verdict());
  }

  Verdict shown_verdict() const {
    Verdict verdict = supervisor_.verdict();
    verdict.run.reset();
    return verdict;
  }

  const WatchOptions& options_;
  const WatchReports& reports_;
  std::optional<ProcessId> process_;
  std::optional<AttachedJob> charge_;  // If we may stop it.
  RunRecorder recorder_;
  Supervisor supervisor_;
  std::optional<SignalQueue> signals_;
  Time next_status_;
  Time next_look_at_run_;
  bool has_stopped_it_ = false;
  std::optional<Failure> failure_;
  std::optional<Time> last_progress_;
  bool loss_is_broken_ = false;
  bool has_weighed_failure_ = false;
};

}  // namespace

Result<Verdict> watch(const WatchOptions& options, const WatchReports& reports) {
  const auto status = options.pid ? process_status(*options.pid) : std::nullopt;
  if (options.pid && (!status || status->has_ended())) return fail("there is no process {}", *options.pid);
  const auto process = status.transform([](const ProcessStatus& one) { return one.id; });
  if (!options.supervisor.recovery.may_stop_the_job()) return Watch{options, reports, process, std::nullopt, {}}.run();
  auto charge = AttachedJob::take_charge(*process);
  if (!charge) return std::unexpected(charge.error());
  const Path folder = create_run_folder(options.runs_folder, "watch").value_or(Path{});
  auto verdict = Watch{options, reports, process, std::move(*charge), folder}.run();
  std::error_code ignored;
  if (!verdict && !folder.empty()) std::filesystem::remove_all(folder, ignored);
  return verdict;
}

}  // namespace trainsitter

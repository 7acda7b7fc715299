#include <thread>

#include "base/secrets.hpp"
#include "base/units.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/detach.hpp"
#include "cli/mirror_start.hpp"
#include "cli/options.hpp"
#include "cli/progress_meter.hpp"
#include "cli/run_brief.hpp"
#include "cli/run_launch.hpp"
#include "control/lineage.hpp"
#include "control/run/front.hpp"
#include "control/run_claim.hpp"
#include "control/supervisor.hpp"
#include "host/environment.hpp"
#include "host/python_hook.hpp"
#include "query/stored_run.hpp"
#include "scheduler/continuation.hpp"
#include "scheduler/scontrol.hpp"
#include "store/run_folder.hpp"
#include "store/run_requests.hpp"

namespace trainsitter {
namespace {

std::vector<std::string> command_without_secrets(const std::vector<std::string>& command, const AlertOptions& alerts) {
  std::vector<std::string> urls{alerts.heartbeat.value_or("")};
  for (const Webhook& webhook : alerts.webhooks) urls.push_back(webhook.url);
  std::vector<std::string> masked = mask_secrets(command);
  for (std::string& word : masked) word = without(word, urls);
  return masked;
}

// A job that has waited days in a queue is worth waiting for a file system, but a mistake in the path is not.
Result<Lineage> wait_for_lineage(const LineageRequest& request, bool has_queued) {
  const Time deadline = steady_now() + longest_wait_for_checkpoints;
  for (bool is_first = true;; is_first = false) {
    ProgressMeter meter{"verifying", 0};
    auto lineage = trace_lineage(request, {.on_read = meter.observer()});
    if (!lineage) return lineage;
    const Resume& resume = lineage->resume;
    if (resume.trouble) print_remark(*resume.trouble);
    if (!resume.unreadable) return lineage;
    if (steady_now() > deadline || (!has_queued && !resume.may_pass))
      return fail("{}; the job is not started, since it would start from nothing", *resume.unreadable);
    if (is_first)
      print_remark(
          fmt::format("{}; trying again for {}", *resume.unreadable, format_duration(deadline - steady_now())));
    std::this_thread::sleep_for(Seconds{5});
  }
}

LineageRequest lineage_request(const Settings& settings, const std::vector<std::string>& command,
                               const std::optional<EarlierRun>& earlier, const PolicyState& policy) {
  const RecoveryOptions& recovery = settings.recovery;
  // Only of a run that goes on is it known that its command works.
  const bool goes_on = earlier && (recovery.requeue || recovery.auto_restart || recovery.is_resumed);
  const bool resumes = goes_on || recovery.auto_restart || !recovery.resume_words.empty();
  CheckpointOptions checkpoints = settings.checkpoints;
  checkpoints.finds_folder = true;
  return {.checkpoints = checkpoints,
          .runs_folder = settings.runs_folder(),
          .command = identity_of(command, "."),
          .use = resumes ? LineageRequest::Use::resumes : LineageRequest::Use::none,
          .is_fresh = settings.fresh,
          .resume_from = settings.resume_from,
          .own_run = earlier.transform([](const EarlierRun& run) { return run.folder; }),
          .yields_to_later_runs = recovery.is_resumed && !settings.force,
          .resume = {.moves_aside = goes_on, .expects_checkpoints = policy.attempt.has_seen_checkpoint}};
}

std::unexpected<Error> refuse_twin(const Path& parent, const std::string& name,
                                   const std::vector<std::string>& command) {
  std::string where;
  for (const Path& folder : run_folders_in(parent)) {
    const auto record = read_run_record(folder);
    if (record && record->name == name && record->command == mask_secrets(command) &&
        state_now(*record) == RunState::running) {
      where = " as " + folder.native();
    }
  }
  return fail("this command is already running from this folder{}; use another --name, or --force", where);
}

// A job that has waited days in a queue must not fail for want of our record. Only a folder that the user named, and
// that cannot be right, is an error.
Result<Path> folder_for(const Settings& settings, const std::string& name) {
  auto folder = create_run_folder(settings.runs_folder(), name);
  if (folder || (settings.dir && folder.error().number != ENOSPC && folder.error().number != EDQUOT)) return folder;
  print_remark(folder.error().message + "; the job is watched but not recorded");
  return Path{};
}

ProbeSettings probe_settings(const Settings& settings, const Lineage& lineage) {
  const RecoveryOptions& recovery = settings.recovery;
  const bool recovers = recovery.auto_restart || recovery.requeue;
  return {.profile = settings.profile,
          .schedule = settings.profile_schedule,
          .restarts = recovery.auto_restart || recovery.is_resumed,
          .hands_over = (recovers || settings.resume_from || recovery.is_resumed) && recovery.resume_words.empty(),
          .grace = recovers ? recovery.grace : Seconds{0},
          .continues = lineage.record.continues,
          .checks_tensors = settings.probe};
}

// With --no-probe, only a run that may be stopped has its job's environment changed.
VariableChanges variables_for(const Settings& settings, const Path& folder, const Lineage& lineage, bool is_under_slurm,
                              bool shares_folder) {
  VariableChanges variables;
  const bool probes = !settings.no_probe && !settings.pid;
  const bool notes_writes = shares_folder && (settings.recovery.auto_restart || settings.checkpoints.auto_cleanup);
  if (!folder.empty() &&
      (probes || notes_writes || settings.recovery.may_stop_the_job() || settings.analysis.limits.hang_timeout))
    variables = install_python_hook(folder);
  if (notes_writes && settings.checkpoints.folder) std::ignore = watch_writes_in(folder, *settings.checkpoints.folder);
  if (probes && !folder.empty() && (variables.empty() || !enable_probe(folder, probe_settings(settings, lineage))))
    print_remark("the probe is off, since it cannot be put in the run folder, or that has a colon in its path");
  variables["TRAINSITTER_CHECKPOINT"] = std::nullopt;
  // Otherwise the other tasks wait for one that has died, until their collective times out.
  if (is_under_slurm && settings.recovery.auto_restart && !own_variable("SLURM_KILL_BAD_EXIT"))
    variables["SLURM_KILL_BAD_EXIT"] = "1";
  return variables;
}

// Words after `sh -c SCRIPT` reach the script only as "$@".
Result<> check_added_words(const Invocation& invocation) {
  const std::vector<std::string>& command = invocation.arguments;
  const RecoveryOptions& recovery = invocation.settings.recovery;
  const bool is_script = command.size() >= 3 && Path{command[0]}.filename().native().ends_with("sh") &&
                         command[1].starts_with('-') && command[1].ends_with('c');
  if (!is_script || contains_any(command[2], {"$@", "$*", "$0", "$1"})) return {};
  const std::string trouble =
      fmt::format(R"(added arguments will not reach the job; write it as {} -c '... "$@"' sh)", command[0]);
  if (!invocation.added.empty()) return fail("{}", trouble);
  if (!recovery.resume_words.empty() || !recovery.retry_words.empty()) print_remark(trouble);
  return {};
}

int decline_to_continue(EarlierRun run) {
  run.record.state = RunState::stopped;
  std::ignore = write_run_record(run.folder, run.record);
  print_remark(run.folder.native() + " was stopped while it was queued, and is not started again");
  return 128 + SIGTERM;
}

// Says what a run that is resumed goes on from.
Note note_on_resuming(const Resume& resume) {
  return {"resume", resume.checkpoint ? "its newest good checkpoint is " + printable(resume.checkpoint->path)
                                      : "no good checkpoint of it is known, so the job starts as it would alone"};
}

// A run's start, up to where the front takes over.
class RunStart {
 public:
  RunStart(const Invocation& invocation, const std::optional<EarlierRun>& resumed, DetachedStart* detached)
      : invocation_{invocation}, resumed_{resumed}, detached_{detached} {
    settings_.recovery.is_resumed = resumed.has_value();
    whole_.insert(whole_.end(), invocation.added.begin(), invocation.added.end());
    recorded_ = command_without_secrets(whole_, settings_.alerts);
    earlier_ = resumed || !slurm_ ? resumed : run_to_continue(settings_.runs_folder(), name_, recorded_, *slurm_);
  }

  CommandResult run(const std::vector<std::string>& launched) {
    // Not even --force lets two write one run folder.
    const auto own_claim = resumed_ ? claim_run("", std::vector{real_path(resumed_->folder).native()}) : Fd{};
    if (!own_claim && own_claim.error().number == EADDRINUSE) return fail("it is being resumed already");
    const auto claim = claim_run(name_, invocation_.arguments);
    if (!claim && claim.error().number == EADDRINUSE && !settings_.force)
      return refuse_twin(settings_.runs_folder(), name_, invocation_.arguments);
    // Words may have been added to make it the command of another run.
    const auto whole_claim = invocation_.added.empty() ? Fd{} : claim_run(name_, whole_);
    if (!whole_claim && whole_claim.error().number == EADDRINUSE && !settings_.force)
      return refuse_twin(settings_.runs_folder(), name_, whole_);
    if (const auto fit = check_added_words(invocation_); !fit) return std::unexpected(fit.error());
    if (earlier_ && !resumed_ && stop_is_requested(earlier_->folder)) return decline_to_continue(*earlier_);
    if (const auto status = settings_.mirror ? continue_from_mirror() : std::nullopt) return *status;
    const Pick pick = settings_.pick.count ? pick_and_explain(settings_, LeaseKind::run) : Pick{};
    if (pick.shortfall) return static_cast<int>(Status::unknown);
    if (earlier_) policy_ = read_policy_state(earlier_->folder);
    auto lineage = wait_for_lineage(lineage_request(settings_, recorded_, earlier_, policy_), earlier_ && !resumed_);
    if (!lineage) return std::unexpected(lineage.error());
    const auto folder = earlier_ ? earlier_->folder : folder_for(settings_, name_);
    if (!folder) return std::unexpected(folder.error());
    if (folder->empty() && detached_ != nullptr) return fail("a run that is not recorded cannot be detached");
    if (folder->empty() && settings_.mirror) return fail("a run that is not recorded cannot be mirrored");
    if (resumed_) {
      reopen_run(*resumed_, policy_);
      lineage->resume.notes.push_back(note_on_resuming(lineage->resume));
      if (detached_ != nullptr) print_remark(lineage->resume.notes.back().message);
    }
    return launch(front_options(launched, *folder, *lineage, pick, claim ? claim->get() : -1));
  }

 private:
  // Nothing if the job is to be started.
  std::optional<CommandResult> continue_from_mirror() {
    const auto mirrored = take_up_mirror(settings_, identity_of(recorded_, "."), name_, earlier_);
    if (!mirrored) return CommandResult{std::unexpected(mirrored.error())};
    if (mirrored->has_finished) {
      print_remark("the run in the mirror has finished, so the job is not started; to train anew, name another");
      return CommandResult{0};
    }
    if (!mirrored->run) return std::nullopt;
    if (!earlier_ || earlier_->folder != mirrored->run->folder) resumed_ = mirrored->run;
    earlier_ = mirrored->run;
    settings_.recovery.is_resumed = resumed_.has_value();
    return std::nullopt;
  }

  FrontOptions front_options(const std::vector<std::string>& launched, const Path& folder, const Lineage& lineage,
                             const Pick& pick, int claim) const {
    const Resume& resume = lineage.resume;
    const bool shares_folder =
        join_folder(folder, lineage, settings_.runs_folder(), settings_.checkpoints.folder.has_value());
    const std::vector<std::string>& continues = lineage.record.continues;
    SettingValues values = invocation_.values;
    if (pick.gpus.empty()) values.erase("gpus");
    RunLaunch launch = launch_of(invocation_, resumed_);
    launch.folder = folder.empty() ? "" : real_path(folder);
    launch.is_unmasked = recorded_ == whole_;
    const RunBrief brief{folder,
                         name_,
                         recorded_,
                         values,
                         earlier_ ? earlier_->record.started : wall_now(),
                         resume,
                         continues.empty() ? "" : continues.back(),
                         launch,
                         resumed_.has_value()};
    FrontOptions front{launched, folder, encode(brief), {claim, pick.lease.get()}, settings_.quiet};
    front.first = {.arguments = arguments_for(settings_.recovery, policy_, resume.checkpoint),
                   .checkpoint = resume.checkpoint ? resume.checkpoint->path : "",
                   .variables = pick.variables};
    front.first.variables.merge(variables_for(settings_, folder, lineage, slurm_.has_value(), shares_folder));
    front.has_probe = has_probe(folder);
    front.first_attempt = earlier_ ? static_cast<int>(earlier_->record.attempts.size()) + 1 : 1;
    front.recovers = settings_.recovery.auto_restart || settings_.recovery.requeue;
    front.hands_warnings_to_watcher = slurm_ && settings_.recovery.requeue;
    front.added_words = invocation_.added;
    return front;
  }

  int launch(FrontOptions front) const {
    if (detached_ != nullptr) {
      detached_->let_go();
      front.on_start = [&] { detached_->announce(front.folder); };
    }
    const auto status = run_front(front);
    if (status) return *status;
    if (detached_ != nullptr) detached_->take_stderr_back();
    std::error_code ignored;
    if (!front.folder.empty() && !earlier_) std::filesystem::remove_all(front.folder, ignored);
    return status_of_failed_start(status.error());
  }

  const Invocation& invocation_;
  std::optional<EarlierRun> resumed_;
  DetachedStart* detached_;
  Settings settings_ = invocation_.settings;
  std::string name_ = settings_.name.value_or(name_for_command(invocation_.arguments));
  std::optional<SlurmIdentity> slurm_ = own_slurm_identity();
  std::vector<std::string> whole_ = invocation_.arguments;
  std::vector<std::string> recorded_;
  std::optional<EarlierRun> earlier_;
  PolicyState policy_;
};

}  // namespace

int status_of_failed_start(const Error& error) {
  print_remark(error.message);
  return error.number == ENOENT ? 127 : 126;
}

CommandResult run_command(const Invocation& invocation) { return run_job(invocation, invocation.arguments); }

CommandResult run_job(const Invocation& invocation, const std::vector<std::string>& launched,
                      const std::optional<EarlierRun>& resumed) {
  if (!invocation.settings.detach) return RunStart{invocation, resumed, nullptr}.run(launched);
  return detach([&](DetachedStart& detached) { return RunStart{invocation, resumed, &detached}.run(launched); },
                invocation.settings);
}

}  // namespace trainsitter

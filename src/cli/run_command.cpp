#include <thread>

#include "base/secrets.hpp"
#include "base/units.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/options.hpp"
#include "cli/progress_meter.hpp"
#include "cli/run_brief.hpp"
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
Result<Lineage> wait_for_lineage(const LineageRequest& request) {
  const Time deadline = steady_now() + longest_wait_for_checkpoints;
  for (bool is_first = true;; is_first = false) {
    ProgressMeter meter{"verifying", 0};
    auto lineage = trace_lineage(request, {.on_read = meter.observer()});
    if (!lineage) return lineage;
    const Resume& resume = lineage->resume;
    if (resume.trouble) print_remark(*resume.trouble);
    if (!resume.unreadable) return lineage;
    if (steady_now() > deadline || (!request.own_run && !resume.may_pass))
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
  const bool goes_on = earlier && (recovery.requeue || recovery.auto_restart);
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
          .restarts = recovery.auto_restart,
          .hands_over = (recovers || settings.resume_from) && recovery.resume_words.empty(),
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
void warn_of_lost_arguments(const std::vector<std::string>& command, const RecoveryOptions& recovery) {
  const bool is_script = command.size() >= 3 && Path{command[0]}.filename().native().ends_with("sh") &&
                         command[1].starts_with('-') && command[1].ends_with('c');
  if (is_script && !contains_any(command[2], {"$@", "$*", "$0", "$1"}) &&
      !(recovery.resume_words.empty() && recovery.retry_words.empty()))
    print_remark(fmt::format(R"(added arguments will not reach the job; write it as {} -c '... "$@"' sh)", command[0]));
}

int decline_to_continue(EarlierRun run) {
  run.record.state = RunState::stopped;
  std::ignore = write_run_record(run.folder, run.record);
  print_remark(run.folder.native() + " was stopped while it was queued, and is not started again");
  return 128 + SIGTERM;
}

}  // namespace

int status_of_failed_start(const Error& error) {
  print_remark(error.message);
  return error.number == ENOENT ? 127 : 126;
}

CommandResult run_command(const Invocation& invocation) { return run_job(invocation, invocation.arguments); }

CommandResult run_job(const Invocation& invocation, const std::vector<std::string>& launched) {
  const Settings& settings = invocation.settings;
  const std::vector<std::string>& command = invocation.arguments;
  const std::string name = settings.name.value_or(name_for_command(command));
  const auto claim = claim_run(name, command);
  if (!claim && claim.error().number == EADDRINUSE && !settings.force)
    return refuse_twin(settings.runs_folder(), name, command);
  warn_of_lost_arguments(command, settings.recovery);
  const auto slurm = own_slurm_identity();
  const std::vector<std::string> recorded = command_without_secrets(command, settings.alerts);
  const auto earlier = slurm ? run_to_continue(settings.runs_folder(), name, recorded, *slurm) : std::nullopt;
  if (earlier && stop_is_requested(earlier->folder)) return decline_to_continue(*earlier);
  const Pick pick = settings.pick.count ? pick_and_explain(settings, LeaseKind::run) : Pick{};
  if (pick.shortfall) return static_cast<int>(Status::unknown);
  const PolicyState policy = earlier ? read_policy_state(earlier->folder) : PolicyState{};
  const auto lineage = wait_for_lineage(lineage_request(settings, recorded, earlier, policy));
  if (!lineage) return std::unexpected(lineage.error());
  const Resume& resume = lineage->resume;
  const auto folder = earlier ? earlier->folder : folder_for(settings, name);
  if (!folder) return std::unexpected(folder.error());

  const bool shares_folder =
      join_folder(*folder, *lineage, settings.runs_folder(), settings.checkpoints.folder.has_value());
  const std::vector<std::string>& continues = lineage->record.continues;
  SettingValues values = invocation.values;
  if (pick.gpus.empty()) values.erase("gpus");
  const RunBrief brief{*folder,
                       name,
                       recorded,
                       values,
                       earlier ? earlier->record.started : wall_now(),
                       resume,
                       continues.empty() ? "" : continues.back()};
  FrontOptions front{launched, *folder, encode(brief), {claim ? claim->get() : -1, pick.lease.get()}, settings.quiet};
  front.first = {.arguments = arguments_for(settings.recovery, policy, resume.checkpoint),
                 .checkpoint = resume.checkpoint ? resume.checkpoint->path : "",
                 .variables = pick.variables};
  front.first.variables.merge(variables_for(settings, *folder, *lineage, slurm.has_value(), shares_folder));
  front.has_probe = has_probe(*folder);
  front.first_attempt = earlier ? static_cast<int>(earlier->record.attempts.size()) + 1 : 1;
  front.recovers = settings.recovery.auto_restart || settings.recovery.requeue;
  front.hands_warnings_to_watcher = slurm && settings.recovery.requeue;
  const auto status = run_front(front);
  if (status) return *status;
  std::error_code ignored;
  if (!folder->empty() && !earlier) std::filesystem::remove_all(*folder, ignored);
  return status_of_failed_start(status.error());
}

}  // namespace trainsitter

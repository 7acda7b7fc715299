#include "control/attached_job.hpp"

#include <sys/wait.h>

#include <thread>

#include "control/run_claim.hpp"
#include "control/tree_stopper.hpp"
#include "host/environment.hpp"
#include "host/helper_process.hpp"
#include "host/spawn.hpp"
#include "query/stored_run.hpp"

namespace trainsitter {

Result<AttachedJob> AttachedJob::take_charge(const ProcessId& process) {
  for (auto ancestor = process_status(::getpid()); ancestor; ancestor = process_status(ancestor->parent)) {
    if (ancestor->id == process) return fail("process {} started this command, and cannot be the job", process.pid);
  }
  if (const auto run = variable_of(process.pid, "TRAINSITTER_RUN_DIR");
      run && state_of_run(*run) == RunState::running) {
    return fail("process {} is looked after by the run {} already", process.pid, *run);
  }
  if (::kill(process.pid, 0) != 0) return fail_system("signal", fmt::format("process {}", process.pid));
  auto claim = claim_process(process);
  if (!claim) return fail("another trainsitter is in charge of process {} already", process.pid);
  AttachedJob job;
  job.claim_ = std::move(*claim);
  // Otherwise the next start would take GPUs that are someone else's.
  for (const char* name :
       {"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"}) {
    if (const auto value = variable_of(process.pid, name)) job.gpu_variables_[name] = value;
  }
  return job;
}

void AttachedJob::stop(ProcessTree tree, Haste haste) {
  TreeStopper stopper{haste == Haste::gently ? TreeStopper::Patience{} : TreeStopper::firm, steady_now()};
  if (haste == Haste::at_once) stopper.kill_now(steady_now());
  tree.rescan(steady_now());
  while (!stopper.step(tree, steady_now())) std::this_thread::sleep_for(TreeStopper::step_interval);
}

Result<ProcessId> AttachedJob::start_again(const std::string& command, const Restart& restart, const Path& log) {
  const std::vector<std::string>& arguments = restart.arguments;
  Launch launch{.command = {"/bin/sh", "-c", arguments.empty() ? command : command + R"( "$@")", "sh"},
                .environment = restart.variables,
                .own_session = true};
  launch.environment.insert(gpu_variables_.begin(), gpu_variables_.end());
  launch.command.insert(launch.command.end(), arguments.begin(), arguments.end());
  // One that we have inherited may have been moved aside since.
  launch.environment["TRAINSITTER_CHECKPOINT"] = std::nullopt;
  add_job_variables(launch, restart.checkpoint);
  const Fd nothing = open_file("/dev/null", O_RDWR).value_or(Fd{});
  // A table, an event file or a tracker's file is the job's to write, and its console output would spoil it.
  const bool is_console = !is_one_of(log.extension().native(), {".csv", ".tsv", ".json", ".jsonl", ".gz"}) &&
                          !is_event_file_name(log) && !is_tracker_file(log);
  const Fd output = is_console ? open_file(log, O_WRONLY | O_APPEND).value_or(Fd{}) : Fd{};
  launch.descriptors = {{STDIN_FILENO, nothing.get()}};
  if (output) launch.descriptors[STDOUT_FILENO] = launch.descriptors[STDERR_FILENO] = output.get();
  auto started = spawn(launch);
  if (!started) return started;
  child_ = started->pid;
  claim_ = claim_process(*started).value_or(Fd{});
  return started;
}

std::optional<JobExit> AttachedJob::reap() {
  int status = 0;
  if (!child_ || ::waitpid(*std::exchange(child_, std::nullopt), &status, WNOHANG) <= 0) return std::nullopt;
  return exit_of(status);
}

}  // namespace trainsitter

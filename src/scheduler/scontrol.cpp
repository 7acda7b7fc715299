#include "scheduler/scontrol.hpp"

#include <thread>

#include "base/text.hpp"
#include "host/environment.hpp"
#include "host/helper_process.hpp"

namespace trainsitter {
namespace {

std::string value_in(std::string_view text, std::string_view key) {
  for (const std::string_view word : split_at_spaces(text)) {
    if (word.starts_with(key) && word.substr(key.size()).starts_with('='))
      return std::string{word.substr(key.size() + 1)};
  }
  return "";
}

// "1-02:03:04" or "02:03:04", and nothing for "UNLIMITED".
std::optional<Seconds> slurm_duration(std::string_view text) {
  const std::size_t dash = text.find('-');
  auto seconds = dash == std::string_view::npos
                     ? 0
                     : parse_integer<int>(text.substr(0, dash)).transform([](int days) { return 24.0 * days; });
  const auto parts = split(text.substr(dash + 1), ':');
  if (parts.size() != 3) return std::nullopt;
  for (std::size_t at = 0; at < parts.size(); ++at) {
    const auto part = parse_integer<int>(parts[at]);
    if (!part || !seconds) return std::nullopt;
    seconds = *seconds * (at == 0 ? 1 : 60) + *part;
  }
  return Seconds{*seconds};
}

}  // namespace

std::optional<SlurmIdentity> own_slurm_identity() {
  const auto number = [](const char* name) { return parse_integer(own_variable(name).value_or("")); };
  const auto job = number("SLURM_JOB_ID");
  if (!job) return std::nullopt;
  const auto array = number("SLURM_ARRAY_JOB_ID");
  const auto index = number("SLURM_ARRAY_TASK_ID");
  // One task of an array has the array's own id, and a command that is given that acts on them all.
  return SlurmIdentity{.job = array && index ? fmt::format("{}_{}", *array, *index) : std::to_string(*job),
                       .task = number("SLURM_STEP_NUM_TASKS") > 1 ? own_variable("SLURM_PROCID").value_or("") : "",
                       .restart_count = static_cast<int>(number("SLURM_RESTART_COUNT").value_or(0))};
}

Result<SlurmJob> parse_slurm_job(const Result<std::string>& answer) {
  if (!answer) return std::unexpected(answer.error());
  std::string_view text = *answer;
  // The job's name comes before this, and may hold anything.
  if (const std::size_t owner = text.find(" UserId="); owner != std::string_view::npos) text.remove_prefix(owner);
  SlurmJob job{value_in(text, "JobState"), value_in(text, "Reason"), value_in(text, "ExcNodeList"),
               slurm_duration(value_in(text, "TimeLimit"))};
  job.restarts = parse_integer<int>(value_in(text, "Restarts")).value_or(0);
  if (value_in(text, "Requeue") == "0")
    job.ban_on_requeue = "the job has Requeue=0 (submit it with `sbatch --requeue`)";
  if (value_in(text, "BatchFlag") == "0") job.ban_on_requeue = "Slurm requeues only jobs from sbatch (BatchFlag=0)";
  if (job.state.empty()) return fail("scontrol did not give the job's state");
  if (job.excluded_nodes == "(null)") job.excluded_nodes.clear();
  if (const auto used = slurm_duration(value_in(text, "RunTime")); used && job.limit)
    job.time_left = *job.limit - *used;
  return job;
}

std::vector<SlurmStep> parse_slurm_steps(std::string_view text) {
  std::vector<SlurmStep> steps;
  for (const std::string_view word : split_at_spaces(text)) {
    if (word.starts_with("StepId=")) steps.push_back({value_in(word, "StepId")});
    const std::string srun = value_in(word, "SrunHost:Pid");
    if (steps.empty() || srun.empty()) continue;
    steps.back().srun_host = srun.substr(0, srun.rfind(':'));
    steps.back().srun_pid = parse_integer<int>(srun.substr(srun.rfind(':') + 1)).value_or(0);
  }
  return steps;
}

SlurmAnswer ask_slurm(std::vector<std::string> command) {
  std::packaged_task<Result<std::string>()> task{[command = std::move(command)]() -> Result<std::string> {
    // A requeue has Slurm send SIGTERM to every process of the job, while we still have a node to exclude.
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    const auto done = run_helper({.command = command, .blocked_signals = blocked}, "", Seconds{10});
    if (!done) return fail("{} failed: {}", command[0], done.error().message);
    if (done->status != 0) return fail("{} failed: {}", command[0], printable(trim(done->output), 200));
    return done->output;
  }};
  SlurmAnswer answer = task.get_future();
  std::thread{std::move(task)}.detach();
  return answer;
}

bool has_come(const SlurmAnswer& answer, Seconds patience) {
  return answer.wait_for(patience) == std::future_status::ready;
}

}  // namespace trainsitter

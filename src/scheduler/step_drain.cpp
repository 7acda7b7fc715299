#include "scheduler/step_drain.hpp"

#include "base/contains.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "host/environment.hpp"
#include "host/launchers.hpp"
#include "host/machine.hpp"

namespace trainsitter {
namespace {

std::string_view short_host(std::string_view host) { return host.substr(0, host.find('.')); }

}  // namespace

void StepDrain::note_launchers(const ProcessTree& job) {
  for (const auto& [pid, member] : job.members()) {
    if (member.status.name == "srun") attempt_.srun_pids.insert(pid);
  }
}

// The allocation may hold others, such as a shell that someone debugs in.
bool StepDrain::is_ours(const SlurmStep& step, std::span<const std::string> steps_seen) const {
  const std::string_view host = short_host(step.srun_host);
  if (attempt_.srun_pids.contains(step.srun_pid) && (host == short_host(host_name()) || host == own_node_name()))
    return true;
  return contains(steps_seen, step.id.substr(step.id.rfind('.') + 1));
}

Departure StepDrain::look(std::span<const std::string> steps_seen, Time now, std::vector<Note>& notes) {
  if (attempt_.srun_pids.empty()) return {.is_complete = true};
  if (now < attempt_.next_question) return {};
  attempt_.began = attempt_.began.value_or(now);
  if (!attempt_.steps.valid()) {
    attempt_.job = ask_slurm({"scontrol", "show", "job", job_});
    attempt_.steps = ask_slurm({"scontrol", "show", "step", own_variable("SLURM_JOB_ID").value_or(job_)});
  }
  if (!has_come(attempt_.steps, Seconds{0.1}) || !has_come(attempt_.job, Seconds{0.1})) return {};
  const auto job = parse_slurm_job(attempt_.job.get());
  const auto steps = attempt_.steps.get();
  if (job && !job->is_running()) return {.obstacle = "Slurm has the job as " + printable(job->state)};
  if (steps) {
    std::vector<std::string> left;
    for (const SlurmStep& step : parse_slurm_steps(*steps)) {
      if (is_ours(step, steps_seen) && step.id.contains('.')) left.push_back(step.id);
    }
    return take_steps(left, now, notes);
  }
  // Some versions answer so when there is none.
  if (steps.error().message.contains("not found")) return {.is_complete = true};
  attempt_.next_question = now + Seconds{5};
  if (++attempt_.failures < 2) return {};
  notes.push_back(
      {"trouble", steps.error().message + "; going on without knowing that the last attempt has left every node"});
  return {.is_complete = true};
}

Departure StepDrain::take_steps(std::span<const std::string> left, Time now, std::vector<Note>& notes) {
  constexpr Seconds grace{4};
  constexpr Seconds longest_wait{300};
  if (left.empty()) return {.is_complete = true};
  const Seconds waited = now - *attempt_.began;
  if (waited > longest_wait)
    return {.obstacle = fmt::format("step {} is still there after {}", listed(left), format_duration(waited))};
  if (waited > grace && !std::exchange(attempt_.has_cancelled, true)) {
    notes.push_back({"wait", fmt::format("cancelling step {}, and waiting for it to leave every node", listed(left))});
    for (const std::string& step : left) ask_slurm({"scancel", "--signal=KILL", step});
  }
  attempt_.next_question = now + std::clamp(waited / 2, Seconds{2}, Seconds{30});
  return {};
}

}  // namespace trainsitter

#include <cmath>

#include "base/error.hpp"
#include "judge/why/diagnosis_input.hpp"

namespace trainsitter {
namespace {

std::string cpus_text(double cpus) { return fmt::format("{:.3g} CPU{}", cpus, cpus == 1 ? "" : "s"); }

std::string how_to_get_cpus(const DiagnosisInput& input, double cpus, bool by_quota) {
  const Surroundings& place = input.run.surroundings;
  if (!by_quota && place.is_pinned && place.platform != Platform::slurm)
    return "widen or drop the taskset, numactl or binding that it is started with";
  switch (place.platform) {
    case Platform::slurm:
      return fmt::format("Slurm's --cpus-per-task={:.0f} with one task a node, given to both sbatch and srun", cpus);
    case Platform::kubernetes:
      return fmt::format("set resources.requests.cpu and resources.limits.cpu to {:.0f}", cpus);
    case Platform::docker:
      return by_quota ? fmt::format("docker update --cpus {:.0f} works on a running container", cpus)
                      : "widen docker's --cpuset-cpus";
    case Platform::machine:
      break;
  }
  return by_quota ? fmt::format("raise its control group's quota, as CPUQuota={:.0f}% does under systemd", 100 * cpus)
                  : "widen its control group's cpuset, as AllowedCPUs does under systemd";
}

std::string advice_on_cpus(const DiagnosisInput& input, bool by_quota) {
  const double limit = input.cpu_limit();
  const double machine = std::max<double>(input.run.surroundings.machine_cpus, limit);
  if (limit >= machine)
    return "It has all of this machine's CPUs. Do less on them for each step, or move to a larger one.";
  // Without a GPU to feed, it can use no more CPUs than it has threads at work.
  const double useful =
      input.has_gpus() ? machine
                       : std::min(machine, std::max(std::round(input[Gauge::busy_threads]), std::floor(limit) + 1));
  const double least = std::min(std::ceil(2 * limit), useful);
  const double most = std::min(std::ceil(3 * limit), useful);
  return fmt::format("Ask for {}{}: {}.", least < most ? fmt::format("{:.0f} to ", least) : "", cpus_text(most),
                     how_to_get_cpus(input, most, by_quota));
}

bool has_too_many_threads(const DiagnosisInput& input) {
  const double limit = input.cpu_limit();
  return input[Gauge::busy_threads] >= std::max(3 * limit, limit + 4) && input.cpu_wait_share() >= 0.4;
}

}  // namespace

Suspicion suspect_cpu_quota(const DiagnosisInput& input) {
  using enum Gauge;
  if (input.gpus_are_fed()) return std::nullopt;
  const double limit = input.cpu_limit();
  const bool by_quota = input[cpu_throttled_share] >= 0.3;
  const bool starves = input.gpu_busy() && *input.gpu_busy() < 0.7;
  const bool is_confined = input[cpus_allowed] < input.run.surroundings.machine_cpus;
  const bool wants_more =
      input.cpu_wait_share() >= 0.2 && is_confined && (!has_too_many_threads(input) || input[busy_threads] < 6 * limit);
  const bool fills_its_cpus = input.knows(cpus_allowed) && input[cpu_cores] >= 0.85 * input[cpus_allowed];
  if (by_quota ? input[cpu_cores] < 0.05 * limit : !(fills_its_cpus && (starves || wants_more))) return std::nullopt;

  std::string evidence = fmt::format("{:.1f} of {} used", input[cpu_cores], cpus_text(limit));
  if (by_quota) evidence += fmt::format(", throttled in {} of periods", percent_text(input[cpu_throttled_share]));
  if (!by_quota && input.knows(cpu_wait_cores))
    evidence += fmt::format(", threads wait for one {} of the time", percent_text(input.cpu_wait_share()));
  evidence += input.gpu_clause();
  if (by_quota && input[cpu_cores] < 0.7 * limit && input[other_cpu_cores] > 0.2 * limit)
    evidence += "; other processes may share the quota";
  std::string advice = advice_on_cpus(input, by_quota);
  if (has_too_many_threads(input))
    advice += fmt::format(" Until then, fewer than its {:.0f} busy threads would waste less.", input[busy_threads]);
  const char* const effect =
      starves ? ", and its GPUs starve" : (input.has_gpus() ? "" : ". It uses no GPU, so that sets its pace");
  const double cost = std::max(
      {starves ? 1 - *input.gpu_busy() : 0, input.cpu_wait_share(), by_quota ? input[cpu_throttled_share] / 3 : 0});
  return bottleneck_of(
      FindingKind::cpu_quota, cost,
      fmt::format("{}: the job is held to {}{}.", by_quota ? "CPU quota" : "CPU limit", cpus_text(limit), effect),
      evidence, advice);
}

Suspicion suspect_neighbours(const DiagnosisInput& input) {
  using enum Gauge;
  const double cpus = input[cpus_allowed];
  const double others = input[other_cpu_cores];
  const bool is_crowded = others >= std::max(0.3, 0.2 * cpus) && others + input[cpu_cores] >= 0.8 * cpus;
  // Time under a quota counts as waiting too.
  if (!is_crowded || input.cpu_wait_share() < 0.2 || input[cpu_wait_cores] < 0.15 ||
      input[cpu_throttled_share] >= 0.3 || input.gpus_are_fed())
    return std::nullopt;
  constexpr const char* advice[] = {
      "`top` shows whose they are. Stop them, lower them with `renice`, or keep them apart with `taskset`.",
      "Ask for CPUs of its own with Slurm's --cpus-per-task, or the whole node with its --exclusive.",
      "Set resources.requests.cpu to what it needs, equal to its limit, so that the node keeps that for it.",
      "Give it CPUs of its own with Docker's --cpuset-cpus, or a larger part with its --cpu-shares."};
  return bottleneck_of(
      FindingKind::cpu_contention, std::min(input.cpu_wait_share(), others / (others + input[cpu_cores])),
      fmt::format("CPU contention: other processes take {} of the job's CPUs.", percent_text(others / cpus)),
      fmt::format("they use {:.1f} of {} and the job {:.1f}; its threads wait for one {} of the time{}", others,
                  cpus_text(cpus), input[cpu_cores], percent_text(input.cpu_wait_share()), input.gpu_clause()),
      advice[static_cast<std::size_t>(input.run.surroundings.platform)]);
}

Suspicion suspect_own_threads(const DiagnosisInput& input) {
  using enum Gauge;
  if (!has_too_many_threads(input) || input[cpu_throttled_share] >= 0.3 || input.gpus_are_fed()) return std::nullopt;
  const double limit = input.cpu_limit();
  const double trainer_count = std::max(1.0, std::round(input[trainers]));
  const double each = std::max(1.0, std::floor(limit / trainer_count));
  const bool are_workers = input[loader_workers] * input[loader_running_share] > input[busy_threads] / 2;
  // Waiting threads are no loss in themselves, so this ranks under a cause whose cost is measured.
  return bottleneck_of(
      FindingKind::cpu_contention, input.cpu_wait_share() / 2,
      fmt::format("Too many threads: {:.0f} compete for {}.", input[busy_threads], cpus_text(limit)),
      fmt::format("they wait for a CPU {} of the time{}", percent_text(input.cpu_wait_share()), input.gpu_clause()),
      are_workers ? fmt::format("Set num_workers={:.0f}, or ask for more CPUs.", each)
                  : fmt::format("Set OMP_NUM_THREADS={:.0f}, and the same in any call to torch.set_num_threads or "
                                "cv2.setNumThreads.",
                                each));
}

}  // namespace trainsitter

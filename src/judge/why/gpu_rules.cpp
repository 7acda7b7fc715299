#include "base/error.hpp"
#include "base/window.hpp"
#include "judge/why/diagnosis_input.hpp"

namespace trainsitter {

Suspicion suspect_gpu_throttle(const DiagnosisInput& input) {
  using enum Gauge;
  const double clock = input.mean[gpu_clock_share].value_or(1);
  const bool is_slowed = input[gpu_slowed_share] >= 0.3;
  // A board under full load sits at its power limit as a rule, somewhat under its top clock.
  const bool is_capped = input[gpu_capped_share] >= 0.5 && clock < 0.55;
  if (!is_slowed && !is_capped) return std::nullopt;
  std::string evidence =
      fmt::format("held down in {} of readings", percent_text(input[is_slowed ? gpu_slowed_share : gpu_capped_share]));
  if (input.knows(gpu_clock_share)) evidence += fmt::format(", at {} of its top clock", percent_text(clock));
  return bottleneck_of(FindingKind::gpu_throttle, std::max(1 - clock, 0.1) * input.gpu_busy().value_or(1),
                       fmt::format("GPU throttling: a GPU is slowed by {}.",
                                   is_slowed ? "heat or its power supply" : "a low power limit"),
                       evidence + input.gpu_clause(),
                       is_slowed
                           ? "`trainsitter gpus` shows which. Move to another, and have its cooling and cables checked."
                           : "Ask the machine's administrator about the limit, which `nvidia-smi -pl` sets.");
}

Suspicion suspect_gpu_sharing(const DiagnosisInput& input) {
  // A neighbour that only holds memory takes no time.
  if (input[Gauge::gpu_shared_share] < 0.5 || input.mean[Gauge::gpu_busy_percent].value_or(100) < 80)
    return std::nullopt;
  return bottleneck_of(FindingKind::gpu_shared, input[Gauge::gpu_shared_share] / 2,
                       "Shared GPU: other processes use one of the job's GPUs.",
                       fmt::format("in {} of readings{}; how that time is split cannot be seen",
                                   percent_text(input[Gauge::gpu_shared_share]), input.gpu_clause()),
                       input.run.surroundings.platform == Platform::slurm
                           ? "Ask for whole GPUs with Slurm's --gpus, and leave CUDA_VISIBLE_DEVICES as Slurm sets it."
                           : "`trainsitter gpus` shows whose they are. `run --gpus N` starts a job on idle ones.");
}

Suspicion suspect_straggler(const DiagnosisInput& input) {
  const auto& waits = input.mean.rank_waits;
  if (waits.size() < 2 || !input.is_training) return std::nullopt;
  const auto slowest = std::ranges::min_element(waits, {}, [](const auto& entry) { return entry.second; });
  std::vector<double> others;
  for (const auto& [rank, share] : waits) {
    if (rank != slowest->first) others.push_back(share);
  }
  // The others also wait while one rank saves or evaluates.
  const double lead = median(others) - slowest->second - input.run.timing.pauses.explained_share();
  if (lead < 0.3) return std::nullopt;
  Bottleneck straggler = bottleneck_of(
      FindingKind::straggler, lead, fmt::format("Straggler: the other ranks wait for rank {}.", slowest->first),
      input.has_gpus() ? fmt::format("their GPUs are {} busy, which includes waiting, and its own {}",
                                     percent_text(median(others)), percent_text(slowest->second))
                       : fmt::format("they wait {} of the time, and it {}", percent_text(median(others)),
                                     percent_text(slowest->second)),
      fmt::format("See what rank {} does that the others do not: longer samples, slower data, "
                  "or logging.",
                  slowest->first));
  straggler.rank = slowest->first;
  if (input.stacks != nullptr && input.stacks->profile.rank == straggler.rank)
    straggler.finding.evidence += hottest_line_clause(input);
  return straggler;
}

}  // namespace trainsitter

#include <cmath>

#include "base/units.hpp"
#include "judge/why/diagnosis_input.hpp"

namespace trainsitter {
namespace {

// The share of the time in which the trainers have nothing to work on, apart from saves.
double starved_share(const DiagnosisInput& input) {
  if (const auto busy = input.gpu_busy()) return 1 - *busy;
  // A trainer also sleeps while its GPU works.
  if (input.has_gpus()) return input[Gauge::trainer_poll_share];
  return input.knows(Gauge::trainer_active_share)
             ? 1 - input[Gauge::trainer_active_share] - input.run.timing.pauses.explained_share()
             : 0;
}

Suspicion suspect_missing_workers(const DiagnosisInput& input) {
  const double each = std::max(1.0, input[Gauge::trainers]);
  const bool has_one_busy_core = input[Gauge::trainer_active_share] >= 0.7 && input[Gauge::cpu_cores] / each < 1.6;
  if (!input.gpu_busy() || *input.gpu_busy() >= 0.6 || !has_one_busy_core) return std::nullopt;
  const double spare = std::floor(input.cpu_limit() / each) - 1;
  return bottleneck_of(
      FindingKind::data_loader, (1 - *input.gpu_busy()) * 0.9,
      "Data loading: there are no loader workers, and one busy core holds up the GPU.",
      fmt::format("the trainer's main thread works {} of the time{}", percent_text(input[Gauge::trainer_active_share]),
                  input.gpu_clause()),
      fmt::format("Set num_workers={:.0f} and pin_memory=True. If the data is on the GPU already, Python itself is the "
                  "limit: use larger batches or torch.compile.",
                  std::clamp(spare, 1.0, 8.0)));
}

std::string advice_on_workers(const DiagnosisInput& input, double starved) {
  const double trainers = std::max(1.0, std::round(input[Gauge::trainers]));
  const double now = std::max(1.0, std::round(input[Gauge::loader_workers] / trainers));
  const double needed = std::clamp(std::ceil(now / std::max(0.05, 1 - starved)), now + 1, 8 * now);
  // Workers that mostly wait need few CPUs.
  const double fit = std::floor(input.cpu_limit() / trainers / std::max(0.1, input[Gauge::loader_running_share]));
  if (fit <= now)
    return fmt::format(
        "The CPUs are full, so more workers will not help. Ask for {:.0f} CPUs, or decode and resize the data ahead of "
        "time.",
        (needed + 1) * trainers);
  return fmt::format("Set num_workers={:.0f}; it is {:.0f}.", std::min(needed, fit), now);
}

}  // namespace

Suspicion suspect_data_loader(const DiagnosisInput& input) {
  using enum Gauge;
  if (!input.is_training || !input.knows(trainers)) return std::nullopt;
  if (input[loader_workers] < 0.5)
    return input.stacks != nullptr ? suspect_own_loading(input) : suspect_missing_workers(input);
  const double starved = starved_share(input);
  // Workers that wait for a server look idle, and then the trainer's own wait on their queue tells.
  const bool waits_on_queue = input[trainer_poll_share] >= 0.6 && input.mean.rank_waits.empty();
  const bool are_saturated = input[loader_busy_share] >= 0.7;
  if (starved < 0.3 || !(are_saturated || waits_on_queue)) return std::nullopt;
  const auto workers = std::llround(input[loader_workers]);
  const std::string of_workers =
      are_saturated
          ? fmt::format("{} busy {} of the time", counted(workers, "worker"), percent_text(input[loader_busy_share]))
          : fmt::format("{} with little work for the CPU, as when fetching from a server", counted(workers, "worker"));
  // A quota or a disk that holds the workers up is the cause, and ranks above this.
  const bool is_held_up = input[cpu_throttled_share] >= 0.3 || input[disk_wait_share] >= 0.4;
  return bottleneck_of(
      FindingKind::data_loader, starved * (is_held_up ? 0.3 : 0.9),
      "Data loading: the trainer waits for its loader workers.",
      fmt::format("{}; the trainer works {}{}{}", of_workers, percent_text(input[trainer_active_share]),
                  input.gpu_clause(), hottest_line_clause(input, StepPhase::data)),
      advice_on_workers(input, starved));
}

Suspicion suspect_memory_pressure(const DiagnosisInput& input) {
  using enum Gauge;
  const auto limit = input.run.surroundings.memory_limit_bytes;
  const bool is_tight = input.knows(memory_room_bytes) && input[memory_room_bytes] < input[private_memory_bytes] / 10;
  // The pressure may be the whole machine's, so the job must show it too.
  const bool suffers = input[major_faults_per_second] >= 10 || input[disk_wait_share] >= 0.2;
  // The kernel counts as a stall only those faults whose pages were in use lately, and none for a first reading.
  const bool pages_heavily = input[major_faults_per_second] >= 100 && input[disk_wait_share] >= 0.2;
  const bool stalls = input[memory_pressure_share] >= (pages_heavily ? 0.05 : 0.15) && (suffers || is_tight);
  if (input.gpus_are_fed() || !(stalls || (is_tight && input[major_faults_per_second] >= 100))) return std::nullopt;
  std::string evidence =
      fmt::format("{} in use{}, {:.0f} pages a second read back from disk", format_bytes(input[private_memory_bytes]),
                  limit ? " under a limit of " + format_bytes(*limit) : "", input[major_faults_per_second]);
  if (input.knows(memory_pressure_share))
    evidence += fmt::format(", stalled on memory {} of the time", percent_text(input[memory_pressure_share]));
  const double gibibytes = std::ceil(2 * static_cast<double>(limit.value_or(0)) / (1 << 30));
  const std::string ways[] = {fmt::format("raise its control group's limit to {:.0f} GiB", gibibytes),
                              fmt::format("ask Slurm for --mem={:.0f}G", gibibytes),
                              fmt::format("set resources.limits.memory to {:.0f}Gi", gibibytes),
                              fmt::format("give it Docker's --memory {:.0f}g", gibibytes)};
  return bottleneck_of(FindingKind::memory_pressure,
                       std::max(input[memory_pressure_share], input[disk_wait_share]) + 0.05,
                       "Memory pressure: the job's pages are pushed out and read back.", evidence + input.gpu_clause(),
                       fmt::format("Use fewer loader workers or a smaller cache, or {}.",
                                   limit ? ways[static_cast<std::size_t>(input.run.surroundings.platform)]
                                         : "free memory on the machine"));
}

Suspicion suspect_disk(const DiagnosisInput& input) {
  using enum Gauge;
  const double waiting = input[disk_wait_share] - input.run.timing.pauses.explained_share();
  // Workers that wait for the disk and still keep ahead cost nothing.
  if (waiting < 0.35 || starved_share(input) < 0.25) return std::nullopt;
  const bool writes =
      input[io_write_bytes_per_second] > input[io_read_bytes_per_second] && input[major_faults_per_second] < 10;
  std::string evidence =
      fmt::format("waiting {} of the time, reading {}/s and writing {}/s", percent_text(input[disk_wait_share]),
                  format_bytes(input[io_read_bytes_per_second]), format_bytes(input[io_write_bytes_per_second]));
  if (input[major_faults_per_second] >= 10)
    evidence += fmt::format(", {:.0f} faults a second on mapped files", input[major_faults_per_second]);
  if (input[io_pressure_share] >= 0.05) evidence += ", I/O pressure " + percent_text(input[io_pressure_share]);
  const char* const local =
      input.run.surroundings.platform == Platform::slurm ? "the node's own disk, such as $TMPDIR," : "a local SSD";
  return bottleneck_of(FindingKind::disk_io, std::min(waiting, starved_share(input)),
                       "Storage: the job waits for its disk.", evidence + input.gpu_clause(),
                       writes
                           ? fmt::format("Write less often, or to {} and copy from there.", local)
                           : fmt::format("Copy the data to {} first, and pack small files into large shards.", local));
}

}  // namespace trainsitter

#include "judge/checkup.hpp"

#include "base/units.hpp"
#include "judge/disk.hpp"
#include "judge/gpus/gpu_health.hpp"

namespace trainsitter {
namespace {

using enum CheckState;
using Checks = std::vector<MachineCheck>;

MachineCheck check_driver(const MachineFacts& facts) {
  const GpuSurvey& survey = facts.survey;
  if (survey.trouble)
    return {"driver", critical, *survey.trouble, "A reboot or the machine's administrator is needed."};
  if (survey.gpus.empty() && facts.has_gpu_hardware) {
    return {"driver", warning, "there is an NVIDIA device, and no driver that shows it",
            "Install the driver; in a container, start it with Docker's --gpus; under Slurm, ask for GPUs."};
  }
  if (survey.gpus.empty()) return {"driver", off, "no NVIDIA or AMD GPU was found, so the checks on GPUs are off"};
  std::string text = survey.vendor == GpuVendor::amd ? "amdgpu" : "NVIDIA";
  if (survey.driver_version) text += " " + *survey.driver_version;
  if (survey.cuda_version) text += ", for CUDA up to " + *survey.cuda_version;
  if (facts.visible.empty())
    return {"driver", warning, text + "; no GPU is visible to a job started here",
            "Check CUDA_VISIBLE_DEVICES and the devices' permissions."};
  return {"driver", ok, fmt::format("{}; {} visible", text, gpus_label(facts.visible))};
}

// Adds the check of each GPU that has a complaint, or else one line for all.
void check_each(Checks& checks, std::span<const Gpu> gpus, const MachineCheck& if_none,
                std::optional<MachineCheck> (*complaint)(const Gpu&)) {
  const std::size_t before = checks.size();
  for (const Gpu& gpu : gpus) {
    if (auto check = complaint(gpu))
      checks.push_back({if_none.name, check->state, fmt::format("{}: {}", gpu.label(), check->message), check->advice});
  }
  if (checks.size() == before) checks.push_back(if_none);
}

std::optional<MachineCheck> complaint_of_presence(const Gpu& gpu) {
  if (gpu.state != GpuState::ok || gpu.needs_reset == true)
    return MachineCheck{"", critical, gpu.unhealthy_because().value_or(""),
                        "Ask for it to be reset. `pick` avoids it."};
  if (gpu.compute_mode == ComputeMode::prohibited)
    return MachineCheck{"", warning, "computing is prohibited on it", "`pick` avoids it."};
  return std::nullopt;
}

std::optional<MachineCheck> complaint_of_memory(const Gpu& gpu) {
  if (gpu.remap_failed == true)
    return MachineCheck{"", critical, "it failed to remap a bad row", "It needs replacing."};
  if (gpu.uncorrected_ecc_errors > 0U) {
    return MachineCheck{"", critical,
                        counted(static_cast<std::int64_t>(*gpu.uncorrected_ecc_errors), "uncorrected error") +
                            " since the driver was loaded",
                        "Ask for it to be reset before you train on it."};
  }
  if (gpu.remap_pending == true)
    return MachineCheck{"", warning, "a bad row waits to be remapped",
                        "New work is safe. Ask for a reset when it is free."};
  return std::nullopt;
}

std::optional<MachineCheck> complaint_of_clocks(const Gpu& gpu) {
  const auto throttle = gpu.slowdown();
  if (!throttle) return std::nullopt;
  return MachineCheck{"", warning, fmt::format("slowed {}: {}", slowdown_cause(*throttle), slowdown_evidence(gpu)),
                      "Have its cooling and power supply checked."};
}

std::string process_text(const GpuProcess& process) {
  return fmt::format(
      "pid {}{}{}", process.pid,
      process.name ? fmt::format(" ({}{})", *process.name, process.owner ? ", " + *process.owner : "") : "",
      process.memory_bytes ? " with " + format_bytes(*process.memory_bytes) : "");
}

std::string processes_text(std::span<const GpuProcess> processes) {
  constexpr std::size_t most = 4;
  std::vector<std::string> names;
  for (const GpuProcess& process : processes) {
    if (process.is_tenant()) names.push_back(process_text(process));
  }
  return listed_briefly(std::move(names), most);
}

std::optional<MachineCheck> complaint_of_tenants(const Gpu& gpu) {
  if (!gpu.is_in_use()) return std::nullopt;
  const std::string who =
      gpu.has_compute_processes() ? processes_text(gpu.listed_processes()) : "no process that can be seen from here";
  if (gpu.utilization_percent == 0 && gpu.memory_used_bytes) {
    return MachineCheck{"", warning, fmt::format("idle, with {} held by {}", format_bytes(*gpu.memory_used_bytes), who),
                        "If that is left over from a job of yours, end it."};
  }
  return MachineCheck{"", warning, "in use by " + who, "`pick` chooses the GPUs with the most room."};
}

void check_gpus(Checks& checks, std::span<const Gpu> gpus) {
  const auto any = [&](auto has) { return std::ranges::any_of(gpus, has); };
  check_each(checks, gpus, {"gpus", ok, "each one answers"}, complaint_of_presence);
  check_each(checks, gpus,
             any([](const Gpu& gpu) { return gpu.uncorrected_ecc_errors.has_value(); })
                 ? MachineCheck{"ecc", ok, "no uncorrected error, and no row waits to be remapped"}
                 : MachineCheck{"ecc", off, "these GPUs do not count memory errors"},
             complaint_of_memory);
  check_each(checks, gpus,
             any([](const Gpu& gpu) { return gpu.throttles.has_value(); })
                 ? MachineCheck{"throttling", ok, "none by heat or power supply"}
                 : MachineCheck{"throttling", off, "the driver gives no reasons for its clocks"},
             complaint_of_clocks);
  check_each(checks, gpus, {"gpu_processes", ok, "none is in use"}, complaint_of_tenants);
  if (!any([](const Gpu& gpu) { return gpu.xids.has_value(); }))
    checks.push_back(
        {"xid", off, "the driver sends no error events here, so only the job's own messages tell of them"});
  if (!any([](const Gpu& gpu) { return gpu.utilization_percent.has_value(); }))
    checks.push_back({"gpu_idle", off, "utilisation is not reported, as under MIG or WSL"});
  if (!any([](const Gpu& gpu) { return gpu.power_watts || gpu.energy_joules; }))
    checks.push_back({"gpu_energy", off, "power is not reported, so it is neither metered nor used to confirm a hang"});
}

MachineCheck check_cpus(const MachineFacts& facts) {
  constexpr double wanted_for_a_gpu = 4;
  const std::string text = fmt::format("{:.3g} may be used{}", facts.cpus, facts.cpus_by_quota ? ", by a quota" : "");
  if (facts.visible.empty()) return {"cpus", ok, text};
  const auto gpus = static_cast<double>(facts.visible.size());
  const std::string share = fmt::format("{}: {:.3g} a GPU", text, facts.cpus / gpus);
  if (facts.cpus >= wanted_for_a_gpu * gpus) return {"cpus", ok, share};
  return {"cpus", warning, share,
          fmt::format("Data loading may starve the GPUs. To use them all, ask for {:.0f} CPUs or more.",
                      wanted_for_a_gpu * gpus)};
}

MachineCheck check_shared_memory(const std::optional<DiskSpace>& space) {
  if (!space) return {"shm", off, "/dev/shm reports no size"};
  const std::string text = format_bytes(space->available_bytes) + " free in /dev/shm";
  if (space->available_bytes >= std::uint64_t{1} << 30) return {"shm", ok, text};
  return {"shm", warning, text, "Loader workers and NCCL need more. With Docker, add --shm-size=8g or --ipc=host."};
}

MachineCheck check_disk(const DiskSpace& space, const Limits& limits) {
  FindingBook book;
  DiskDetector{book, limits}.judge(space);
  MachineCheck check{"disk", ok,
                     fmt::format("{} free for {}, {:.0f}% used", format_bytes(space.room()), printable(space.path),
                                 space.used_percent())};
  if (!book.all().empty()) check.state = book.all()[0].severity == Severity::critical ? critical : warning;
  if (space.room() < std::uint64_t{1} << 30) check.state = std::max(check.state, warning);
  if (space.available_inodes && *space.available_inodes < 1000) {
    check.state = std::max(check.state, warning);
    check.message += fmt::format(", and room for {} more files", *space.available_inodes);
  }
  if (check.state != ok) check.advice = "Make room for the checkpoints; `ckpt prune` shows which old ones can go.";
  return check;
}

MachineCheck check_open_files(const MachineFacts& facts) {
  constexpr std::uint64_t enough = 4096;
  const std::string text = fmt::format(
      "the limit is {}", with_commas(static_cast<std::int64_t>(std::min<std::uint64_t>(facts.open_files, 1U << 30))));
  if (facts.open_files >= enough) return {"open_files", ok, text};
  return {"open_files", warning, text,
          facts.most_open_files >= enough
              ? fmt::format("Loader workers pass each tensor as an open file. Run `ulimit -n {}` first.",
                            std::min<std::uint64_t>(facts.most_open_files, 65536))
              : "Loader workers pass each tensor as an open file. Ask for a higher hard limit."};
}

}  // namespace

std::vector<MachineCheck> judge_machine(const MachineFacts& facts, const Limits& limits) {
  Checks checks{check_driver(facts)};
  if (!facts.visible.empty()) check_gpus(checks, facts.visible);
  checks.push_back(facts.orphans.empty()
                       ? MachineCheck{"leftovers", ok, "no rank or loader worker of yours has outlived its launcher"}
                       : MachineCheck{"leftovers", warning, processes_text(facts.orphans) + " outlived a launcher",
                                      "Unless they still train, end them: they hold memory and ports."});
  checks.push_back(check_cpus(facts));
  if (facts.memory_room) {
    const bool is_tight = *facts.memory_room < std::uint64_t{2} << 30;
    checks.push_back({"memory", is_tight ? warning : ok, format_bytes(*facts.memory_room) + " available",
                      is_tight ? "Ask for more, or the kernel may kill the job." : ""});
  }
  checks.push_back(check_shared_memory(facts.shared_memory));
  for (const DiskSpace& disk : facts.disks) checks.push_back(check_disk(disk, limits));
  checks.push_back(check_open_files(facts));
  checks.insert(checks.end(), facts.senses.begin(), facts.senses.end());
  return checks;
}

}  // namespace trainsitter

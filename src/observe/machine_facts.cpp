#include "observe/machine_facts.hpp"

#include <sys/resource.h>

#include "base/text.hpp"
#include "gpu/gpu_reader.hpp"
#include "gpu/leases.hpp"
#include "gpu/visible_gpus.hpp"
#include "host/allowance.hpp"
#include "host/cpu_energy.hpp"
#include "host/environment.hpp"
#include "host/helper_process.hpp"
#include "host/kernel_files.hpp"
#include "host/machine.hpp"
#include "host/oom_counter.hpp"
#include "host/py_spy.hpp"

namespace trainsitter {
namespace {

// An orphan passes to process 1, or to the user's systemd.
std::vector<GpuProcess> orphaned_workers() {
  std::vector<GpuProcess> orphans;
  for (const pid_t pid : all_pids()) {
    const auto status = process_status(pid);
    if (!status || status->has_ended() || pid == ::getpid() || owner_of(pid) != ::getuid()) continue;
    const auto parent = process_status(status->parent);
    if (!parent || (status->parent != 1 && parent->name != "systemd")) continue;
    // In a container, process 1 may be the launcher or the trainer itself.
    if (contains_any(parent->name, {"python", "torchrun", "pt_", "accelerate", "deepspeed"})) continue;
    if (status->name == "pt_data_worker" || variable_of(pid, "TORCHELASTIC_RUN_ID"))
      orphans.push_back({.pid = pid, .memory_bytes = status->resident_bytes, .name = printable(status->name)});
  }
  return orphans;
}

MachineCheck sense(std::string name, bool works, std::string_view if_so, std::string_view if_not,
                   std::string_view advice = "") {
  return {std::move(name), works ? CheckState::ok : CheckState::off, std::string{works ? if_so : if_not},
          std::string{works ? "" : advice}};
}

MachineCheck stack_sense() {
  const bool has_py_spy = run_helper({.command = {py_spy_program(), "--version"}}, "", Seconds{3}).has_value();
  const auto scope = number_in_file("/proc/sys/kernel/yama/ptrace_scope").value_or(0);
  const bool may_trace = scope == 0 || (scope < 3 && ::geteuid() == 0);
  return sense(
      "stacks", has_py_spy && (may_trace || scope == 1),
      may_trace ? "py-spy can sample Python stacks" : "py-spy can sample the Python stacks of jobs under `run`",
      fmt::format("py-spy is {}, so `why` names no line of code",
                  has_py_spy ? "barred by the kernel's ptrace_scope" : "not installed"),
      has_py_spy ? "Have the sysctl kernel.yama.ptrace_scope set to 1." : "pip install py-spy");
}

std::vector<MachineCheck> senses(bool can_send_requests) {
  const auto can_read = [](const Path& file) { return !read_file(file).value_or("").empty(); };
  const OomKills kills = count_oom_kills(::getpid());
  return {
      stack_sense(),
      sense("io_counters", can_read("/proc/self/io"), "a process's reads and writes are counted",
            "the kernel does not count a process's I/O, so a hang takes 30 minutes to confirm", "Set --hang-timeout."),
      sense("oom_counter", kills.in_cgroup || kills.on_machine, "out-of-memory kills are counted",
            "out-of-memory kills are not counted, so the cause of a SIGKILL is a guess"),
      sense("cpu_energy", CpuEnergy{}.is_readable(), "RAPL can be read",
            "RAPL is absent or open only to root, so the processors' energy is not metered"),
      sense("webhooks", can_send_requests, "libcurl is there",
            "libcurl is not installed, so no webhook can be called")};
}

}  // namespace

GpuSurvey survey_with_owners(const GpuReader::Remark& remark) {
  GpuSurvey survey = GpuReader{remark}.survey();
  for (Gpu& gpu : survey.gpus) {
    if (!gpu.processes) continue;
    for (GpuProcess& process : *gpu.processes) process.owner = owner_of(process.pid).transform(user_name);
  }
  return survey;
}

MachineFacts gather_machine_facts(std::span<const Path> folders, const Path& lease_folder, bool can_send_requests,
                                  const GpuReader::Remark& remark) {
  MachineFacts facts{.survey = survey_with_owners(remark),
                     .has_gpu_hardware = has_nvidia_hardware(),
                     .cpus = static_cast<double>(allowed_cpus(::getpid()).size()),
                     .memory_room = memory_room(memory_limit(::getpid())),
                     .shared_memory = disk_space("/dev/shm"),
                     .orphans = orphaned_workers(),
                     .senses = senses(can_send_requests)};
  facts.visible = visible_gpus(facts.survey, own_variable, cuda_order);
  if (const auto quota = cpu_quota(::getpid()); quota && quota->cpus < facts.cpus) {
    facts.cpus = quota->cpus;
    facts.cpus_by_quota = true;
  }
  for (const Path& folder : folders) {
    if (const auto space = disk_space(folder)) facts.disks.push_back(*space);
  }
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  facts.open_files = files.rlim_cur;
  facts.most_open_files = files.rlim_max;
  if (!facts.visible.empty()) {
    const auto leases = LeaseFolder::open(lease_folder);
    facts.senses.push_back(
        sense("leases", leases && ::access(lease_folder.c_str(), W_OK) == 0, "GPUs can be reserved",
              leases ? "cannot write in " + printable(lease_folder.native()) : leases.error().message,
              "Agree with the machine's other users on another --lease-dir."));
  }
  return facts;
}

}  // namespace trainsitter

#include "judge/gpus/job_gpus.hpp"

#include "base/contains.hpp"

namespace trainsitter {
namespace {

// Less than any CUDA context takes.
constexpr std::uint64_t noticeable_bytes = std::uint64_t{200} << 20;

}  // namespace

std::vector<Gpu> JobGpus::select(const GpuSurvey& survey, const Job& job) {
  if (!first_) first_ = survey;
  for (const Gpu& gpu : survey.gpus) {
    for (const GpuProcess& process : gpu.listed_processes()) {
      if (gpu.is_sliced || !job.pids.contains(process.pid)) continue;
      pids_.insert(process.pid);
      seen_on_.insert(gpu.uuid);
    }
  }
  std::vector<Gpu> own;
  for (const Gpu& gpu : survey.gpus) {
    if (gpu.uuid.empty()) continue;
    if (job.given.empty() && !knows_pids() && seems_the_jobs(gpu, job)) inferred_.insert(gpu.uuid);
    if (!contains(job.given, gpu.uuid) && !(knows_pids() ? seen_on_ : inferred_).contains(gpu.uuid)) continue;
    own.push_back(gpu);
    own.back().is_shared = is_shared(gpu, job);
    // A renderer goes where it likes, whatever the variables say.
    own.back().is_stray = !job.allowed.empty() && !contains(job.allowed, gpu.uuid) &&
                          std::ranges::any_of(gpu.listed_processes(), [&](const GpuProcess& process) {
                            return process.is_tenant() && job.pids.contains(process.pid);
                          });
  }
  const std::vector<std::string>& order = job.given.empty() ? job.visible : job.given;
  std::ranges::stable_sort(own, {}, [&](const Gpu& gpu) { return std::ranges::find(order, gpu.uuid); });
  return own;
}

// In a container the driver may list the host's pids, or none.
bool JobGpus::seems_the_jobs(const Gpu& gpu, const Job& job) const {
  const auto processes = gpu.listed_processes();
  const bool all_are_strangers = !processes.empty() && std::ranges::all_of(processes, [](const GpuProcess& process) {
    return process.name.has_value();
  });
  if (!contains(job.visible, gpu.uuid) || (!job.is_partial && (all_are_strangers || job.holds_gpu == false)))
    return false;
  if (job.is_restricted || job.visible.size() == 1 || (job.holds_gpu == true && !sees_start_)) return gpu.is_in_use();
  const Gpu* const before = first_->find(gpu.uuid);
  return sees_start_ && job.is_starting && before != nullptr && before->memory_used_bytes &&
         gpu.memory_used_bytes > *before->memory_used_bytes + noticeable_bytes;
}

bool JobGpus::is_shared(const Gpu& gpu, const Job& job) const {
  const bool has_stranger =
      !job.is_partial && std::ranges::any_of(gpu.listed_processes(), [&](const GpuProcess& process) {
        return process.is_tenant() && !pids_.contains(process.pid) && (knows_pids() || process.name);
      });
  const Gpu* const before = first_->find(gpu.uuid);
  return has_stranger || (!knows_pids() && sees_start_ && before != nullptr && before->is_in_use());
}

void JobGpus::begin_attempt() {
  pids_.clear();
  seen_on_.clear();
  inferred_.clear();
}

bool JobGpus::has_drained(const Gpu& gpu) const {
  if (std::ranges::any_of(gpu.listed_processes(),
                          [&](const GpuProcess& process) { return pids_.contains(process.pid); }))
    return false;
  // Others' memory comes and goes, and says nothing of ours.
  if (gpu.is_shared == true || gpu.has_unified_memory || gpu.keeps_freed_memory || !first_) return true;
  const Gpu* const before = sees_start_ ? first_->find(gpu.uuid) : nullptr;
  if (before == nullptr || !before->memory_used_bytes) return !gpu.is_in_use();
  return gpu.memory_used_bytes <= *before->memory_used_bytes + noticeable_bytes;
}

}  // namespace trainsitter

#include "judge/gpus/gpu_activity.hpp"

#include <set>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace trainsitter {

void GpuActivity::learn(std::span<const Gpu> gpus, Time now, std::optional<std::int64_t> step) {
  for (const Gpu& gpu : gpus) {
    History& history = histories_[gpu.uuid];
    if (gpu.power_watts) history.watts.push(*gpu.power_watts);
    if (gpu.memory_utilization_percent) history.memory_percents.push(*gpu.memory_utilization_percent);
    history.busy_sum += gpu.utilization_percent.value_or(0);
    history.readings += gpu.utilization_percent ? 1 : 0;
  }
  stretch_ += std::min(now - std::exchange(last_, now).value_or(now), Seconds{5});
  // An open finding takes longer to overturn, so that a job near the limit does not make one a minute.
  if (stretch_ < Seconds{idle_.is_open() ? 180 : 60}) return;
  judge_stretch(gpus, step);
  stretch_ = {};
  for (auto& [uuid, history] : histories_) history.busy_sum = history.readings = 0;
}

void GpuActivity::judge_stretch(std::span<const Gpu> gpus, std::optional<std::int64_t> step) {
  std::vector<Gpu> idle;
  std::vector<std::string> shares;
  bool any_works = false;
  for (const Gpu& gpu : gpus) {
    const History& history = histories_[gpu.uuid];
    if (history.readings < 10) continue;
    const double busy = history.busy_sum / history.readings;
    const bool works = busy >= (idle_.is_open() ? 60 : 50);
    any_works |= works;
    if (works) continue;
    idle.push_back(gpu);
    shares.push_back(fmt::format("{:.0f}%", busy));
  }
  if (idle.empty()) {
    if (idle_.is_open() && any_works) idle_.clear("the GPUs are busy again", Severity::info);
    return;
  }
  idle_.raise(
      {.kind = FindingKind::gpu_idle,
       .severity = Severity::warning,
       .step = step,
       .message =
           fmt::format("{} {} mostly idle while the job trains.", gpus_label(idle), idle.size() == 1 ? "is" : "are"),
       .evidence = fmt::format("{} busy over {} of steps", listed(shares), format_duration(stretch_)),
       .advice = any_works ? "Its other GPUs work. See whether it uses these at all, or one rank is slow."
                           : "Something else sets the pace, most often data loading. `trainsitter why` says what."});
}

std::optional<double> GpuActivity::usual_watts(const Gpu& gpu) const {
  const auto history = histories_.find(gpu.uuid);
  if (history == histories_.end() || history->second.watts.size() < 4) return std::nullopt;
  return median(history->second.watts.last());
}

GpuWork GpuActivity::work_of(const Gpu& gpu) const {
  constexpr double memory_at_work = 3;
  if (gpu.state == GpuState::lost) return GpuWork::spinning;
  if (!gpu.utilization_percent) return GpuWork::unknown;
  if (*gpu.utilization_percent < 10) return GpuWork::none;
  if (gpu.is_shared == true) return GpuWork::unknown;
  if (gpu.memory_utilization_percent >= memory_at_work) return GpuWork::computing;
  const auto usual = usual_watts(gpu);
  if (!usual || !gpu.power_watts) return GpuWork::unknown;
  // Some GPUs show 0% whatever their memory does, and then only their power tells.
  const auto& percents = histories_.at(gpu.uuid).memory_percents;
  if (!gpu.memory_utilization_percent || percents.empty() || median(percents.last()) < memory_at_work)
    return *gpu.power_watts > 0.85 * *usual ? GpuWork::computing : GpuWork::unknown;
  // A kernel that waits for a peer keeps the GPU busy, and draws little and leaves its memory alone.
  // On an H100 that is 129 to 152 of 700 W, which a light job does not double.
  const double of_limit = gpu.default_power_limit_watts.value_or(gpu.power_limit_watts.value_or(0)) / 4;
  const double little = std::clamp(of_limit, *usual / 2, 0.85 * *usual);
  const bool waits = *gpu.utilization_percent >= 90 && *gpu.power_watts < little;
  return waits ? GpuWork::spinning : GpuWork::unknown;
}

GpuWork GpuActivity::work_of(std::span<const Gpu> gpus) const {
  std::set<GpuWork> kinds{};
  for (const Gpu& gpu : gpus) kinds.insert(work_of(gpu));
  // Some wait while others rest, and we may not know which are this process's own.
  if (kinds.contains(GpuWork::none) && kinds.contains(GpuWork::spinning)) kinds.insert(GpuWork::unknown);
  return kinds.empty() ? GpuWork::none : *kinds.rbegin();
}

}  // namespace trainsitter

#include "judge/gpus/gpu_choice.hpp"

#include "base/error.hpp"
#include "base/units.hpp"

namespace trainsitter {
namespace {

using GpuSet = std::vector<const Gpu*>;

double free_of(const Gpu* gpu) {
  const auto free = gpu->keeps_freed_memory && !gpu->is_in_use() ? gpu->memory_total_bytes : gpu->memory_free_bytes;
  return free ? static_cast<double>(*free) : -1e15;
}

// Within this of each other, two amounts of free memory are near equals.
double margin_of(const Gpu* gpu) { return 0.03 * static_cast<double>(gpu->memory_total_bytes.value_or(0)); }

std::string condition_of(const Gpu& gpu) {
  std::string text = gpu.memory_free_bytes ? format_bytes(free_of(&gpu)) + " free" : "free memory unknown";
  if (gpu.utilization_percent) text += fmt::format(", {:.0f}% busy", *gpu.utilization_percent);
  return text + (gpu.is_in_use() ? ", in use" : ", idle");
}

std::optional<std::string> objection_to(const Gpu& gpu, const GpuNeeds& needs) {
  if (auto reason = gpu.unhealthy_because()) return reason;
  if (gpu.compute_mode == ComputeMode::prohibited) return "computing is prohibited on it";
  if (gpu.compute_mode == ComputeMode::exclusive && gpu.is_in_use()) return "it takes one process only, and has one";
  if (gpu.slice && needs.count > 1) return "it is a MIG slice, which cannot be used with other GPUs";
  if (needs.min_free_bytes && free_of(&gpu) < static_cast<double>(*needs.min_free_bytes))
    return fmt::format("{}, and {} are needed", condition_of(gpu), format_bytes(*needs.min_free_bytes));
  if (needs.only_idle && gpu.is_in_use()) return condition_of(gpu) + "; --min-free allows sharing";
  return std::nullopt;
}

int closeness_to(const GpuSet& set, const Gpu* gpu) {
  int sum = 0;
  for (const Gpu* member : set) {
    if (const auto index = static_cast<std::size_t>(member->index); index < gpu->closeness.size())
      sum += gpu->closeness[index];
  }
  return sum;
}

// Grown from each of the near equals in turn, which finds any group that is fully linked.
GpuSet best_set(GpuSet usable, std::size_t count) {
  std::ranges::stable_sort(usable, std::greater{}, free_of);
  const Gpu* const last = usable[count - 1];
  GpuSet sure;
  GpuSet equals;
  for (const Gpu* gpu : usable) {
    const double lead = free_of(gpu) - free_of(last);
    if (lead >= -margin_of(last)) (lead > margin_of(last) ? sure : equals).push_back(gpu);
  }
  GpuSet best;
  std::tuple<int, int, double> best_merit;
  for (const Gpu* seed : equals) {
    GpuSet set = sure;
    GpuSet rest = equals;
    const auto merit_of = [&](const Gpu* gpu) {
      return std::tuple{!gpu->is_in_use(), closeness_to(set, gpu), free_of(gpu)};
    };
    std::tuple<int, int, double> merit;
    while (set.size() < count) {
      const Gpu* const next = set.size() == sure.size() ? seed : *std::ranges::max_element(rest, {}, merit_of);
      const auto [idle, closeness, free] = merit_of(next);
      merit = {std::get<0>(merit) + (idle ? 1 : 0), std::get<1>(merit) + closeness, std::get<2>(merit) + free};
      set.push_back(next);
      std::erase(rest, next);
    }
    if (best.empty() || merit > best_merit) std::tie(best, best_merit) = std::pair{set, merit};
  }
  return best;
}

std::vector<Gpu> best_first(GpuSet set) {
  std::ranges::sort(set);
  std::vector<Gpu> ordered;
  while (!set.empty()) {
    const Gpu* const roomiest = *std::ranges::max_element(set, {}, free_of);
    const auto next = std::ranges::max_element(set, {}, [&](const Gpu* gpu) {
      return std::tuple{free_of(gpu) >= free_of(roomiest) - margin_of(roomiest), !gpu->is_in_use(), free_of(gpu)};
    });
    ordered.push_back(**next);
    set.erase(next);
  }
  return ordered;
}

}  // namespace

GpuChoice choose_gpus(std::span<const Gpu> candidates, const GpuNeeds& needs,
                      const std::map<std::string, std::string>& barred) {
  GpuChoice choice;
  GpuSet usable;
  for (const Gpu& gpu : candidates) {
    const auto objection = barred.contains(gpu.uuid) ? barred.at(gpu.uuid) : objection_to(gpu, needs);
    if (!objection) usable.push_back(&gpu);
    choice.reasons.push_back(
        fmt::format("{}: {}", gpu.label(), objection ? "skipped: " + *objection : condition_of(gpu)));
  }
  choice.usable = usable.size();
  if (needs.count > 0 && usable.size() >= needs.count) choice.chosen = best_first(best_set(usable, needs.count));
  return choice;
}

}  // namespace trainsitter

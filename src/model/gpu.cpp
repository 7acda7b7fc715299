#include "model/gpu.hpp"

#include <cmath>

#include "base/contains.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace trainsitter {

std::string Gpu::id() const { return slice ? fmt::format("{}/{}", index, *slice) : std::to_string(index); }

std::string Gpu::label() const { return "GPU " + id(); }

bool Gpu::has(Throttle throttle) const { return throttles && contains(*throttles, throttle); }

std::optional<Throttle> Gpu::slowdown() const {
  for (const Throttle throttle : {Throttle::power_brake, Throttle::thermal, Throttle::hardware}) {
    if (has(throttle)) return throttle;
  }
  return std::nullopt;
}

std::span<const GpuProcess> Gpu::listed_processes() const {
  return processes ? std::span{*processes} : std::span<const GpuProcess>{};
}

bool Gpu::has_compute_processes() const { return std::ranges::any_of(listed_processes(), &GpuProcess::is_tenant); }

bool Gpu::is_in_use() const {
  if (has_compute_processes()) return true;
  const bool drives_a_display = std::ranges::any_of(listed_processes(), &GpuProcess::is_graphics);
  if (utilization_percent > (drives_a_display ? 50 : 10)) return true;
  // Older drivers count their own reserve as used.
  std::uint64_t allowance = std::max(std::uint64_t{1} << 30, memory_total_bytes.value_or(0) / 50);
  for (const GpuProcess& process : listed_processes()) allowance += process.memory_bytes.value_or(0);
  return !has_unified_memory && !(keeps_freed_memory && processes) && memory_used_bytes > allowance;
}

std::optional<std::string> Gpu::unhealthy_because() const {
  if (state == GpuState::lost) return "it is lost: it has fallen off the bus, or needs a reset";
  if (state == GpuState::not_answering) return "it does not answer";
  if (remap_failed == true) return "it failed to remap a bad row of memory";
  if (uncorrected_ecc_errors > 0U)
    return "it has had " + counted(static_cast<std::int64_t>(*uncorrected_ecc_errors), "uncorrected ECC error");
  if (needs_reset == true) return "the driver asks for a reset";
  if (has(Throttle::power_brake)) return "its power brake is on";
  if (has(Throttle::hardware)) return has(Throttle::thermal) ? "it is overheating" : "its hardware is slowing it down";
  return std::nullopt;
}

const Gpu* GpuSurvey::find(std::string_view uuid) const {
  const auto found = std::ranges::find(gpus, uuid, &Gpu::uuid);
  return found == gpus.end() || uuid.empty() ? nullptr : &*found;
}

std::string describe(const Gpu& gpu) {
  if (gpu.state != GpuState::ok) return gpu.unhealthy_because().value_or("no access");
  std::vector<std::string> parts;
  const auto add = [&](std::optional<double> value, std::string_view unit) {
    if (value) parts.push_back(fmt::format("{}{}", with_commas(std::llround(*value)), unit));
  };
  add(gpu.utilization_percent, "% busy");
  if (gpu.memory_used_bytes && gpu.memory_total_bytes) {
    parts.push_back(
        fmt::format("{} of {} used", format_bytes(*gpu.memory_used_bytes), format_bytes(*gpu.memory_total_bytes)));
  }
  add(gpu.power_watts, " W");
  add(gpu.temperature_celsius, " °C");
  add(gpu.clock_mhz, " MHz");
  if (const auto throttle = gpu.slowdown()) parts.push_back(fmt::format("throttled: {}", name_of(*throttle)));
  if (gpu.is_shared == true) parts.emplace_back("shared");
  return parts.empty() ? "no readings" : join(parts, ", ");
}

std::string gpus_label(std::span<const Gpu> gpus) {
  std::vector<std::string> ids;
  ids.reserve(gpus.size());
  for (const Gpu& gpu : gpus) ids.push_back(gpu.id());
  return (ids.size() == 1 ? "GPU " : "GPUs ") + listed(ids);
}

}  // namespace trainsitter

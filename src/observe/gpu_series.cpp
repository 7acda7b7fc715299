#include "observe/gpu_series.hpp"

namespace trainsitter {

void GpuSeries::add(std::span<const Gpu> gpus) {
  for (const Gpu& gpu : gpus) {
    const std::pair<const char*, std::optional<double>> readings[] = {{"utilization_percent", gpu.utilization_percent},
                                                                      {"memory_bytes", gpu.memory_used_bytes},
                                                                      {"power_watts", gpu.power_watts},
                                                                      {"temperature_celsius", gpu.temperature_celsius},
                                                                      {"clock_mhz", gpu.clock_mhz},
                                                                      {"memory_clock_mhz", gpu.memory_clock_mhz}};
    for (const auto& [name, value] : readings) {
      if (!value) continue;
      Mean& mean = means_[fmt::format("system/gpu{}/{}", gpu.id(), name)];
      mean.sum += *value;
      ++mean.count;
    }
  }
}

void GpuSeries::write(SeriesWriter& writer, const std::optional<Energy>& energy, Time now, Seconds age) {
  if (now - written_ < Seconds{age < Seconds{120} ? 1.5 : 19.5}) return;
  written_ = now;
  std::vector<EventScalar> scalars;
  scalars.reserve(means_.size());
  for (const auto& [tag, mean] : means_) scalars.push_back({tag, mean.sum / mean.count});
  if (energy) {
    scalars.push_back({"system/energy_joules", energy->joules()});
    scalars.push_back({"system/energy_kwh", energy->kilowatt_hours()});
    if (const auto each = energy->joules_per_step()) scalars.push_back({"system/energy_joules_per_step", *each});
  }
  if (!scalars.empty()) writer.write_scalars(now, static_cast<std::int64_t>(age.count()), scalars);
  means_.clear();
}

}  // namespace trainsitter

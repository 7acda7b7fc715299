#include "model/gpu_json.hpp"

#include "model/json_fields.hpp"

namespace trainsitter {

void list_fields(GpuProcess& process, auto field) {
  field("pid", process.pid);
  field("name", process.name);
  field("owner", process.owner);
  field("memory_bytes", process.memory_bytes);
  field("graphics", process.is_graphics);
  field("mps_server", process.is_mps_server);
}

void list_fields(PcieLink& link, auto field) {
  field("generation", link.generation);
  field("width", link.width);
  field("max_generation", link.max_generation);
  field("max_width", link.max_width);
}

void list_fields(Gpu& gpu, auto field) {
  field("index", gpu.index);
  field("slice", gpu.slice);
  field("uuid", gpu.uuid);
  field("name", gpu.name);
  field("pci_address", gpu.pci_address);
  field("state", gpu.state);
  field("sliced", gpu.is_sliced);
  field("instance", gpu.instance);
  field("memory_free_bytes", gpu.memory_free_bytes);
  field("memory_used_bytes", gpu.memory_used_bytes);
  field("memory_total_bytes", gpu.memory_total_bytes);
  field("unified_memory", gpu.has_unified_memory);
  field("keeps_freed_memory", gpu.keeps_freed_memory);
  field("utilization_percent", gpu.utilization_percent);
  field("memory_utilization_percent", gpu.memory_utilization_percent);
  field("power_watts", gpu.power_watts);
  field("power_limit_watts", gpu.power_limit_watts);
  field("default_power_limit_watts", gpu.default_power_limit_watts);
  field("energy_joules", gpu.energy_joules);
  field("temperature_celsius", gpu.temperature_celsius);
  field("clock_mhz", gpu.clock_mhz);
  field("max_clock_mhz", gpu.max_clock_mhz);
  field("memory_clock_mhz", gpu.memory_clock_mhz);
  field("pstate", gpu.pstate);
  field("throttling", gpu.throttles);
  field("processes", gpu.processes);
  field("compute_mode", gpu.compute_mode);
  field("persistence", gpu.persistence);
  field("uncorrected_ecc_errors", gpu.uncorrected_ecc_errors);
  field("remapped_rows", gpu.remapped_rows);
  field("remap_pending", gpu.remap_pending);
  field("remap_failed", gpu.remap_failed);
  field("needs_reset", gpu.needs_reset);
  field("pcie", gpu.link);
  field("xids", gpu.xids);
  field("closeness", gpu.closeness);
  field("shared", gpu.is_shared);
}

void list_fields(GpuSurvey& survey, auto field) {
  field("gpus", survey.gpus);
  field("vendor", survey.vendor);
  field("driver_version", survey.driver_version);
  field("cuda_version", survey.cuda_version);
  field("error", survey.trouble);
  field("indices_are_sure", survey.indices_are_sure);
}

void list_fields(Energy& energy, auto field) {
  field("gpu_joules", energy.gpu_joules);
  field("cpu_joules", energy.cpu_joules);
  field("from_power", energy.from_power);
  field("shared", energy.is_shared);
  field("stepping_joules", energy.stepping_joules);
  field("steps", energy.steps);
}

void list_fields(CopyResult& result, auto field) {
  field("gpu", result.gpu);
  field("direction", result.direction);
  field("mode", result.mode);
  field("peer", result.peer);
  field("direct", result.is_direct);
  field("bytes", result.bytes);
  field("round_milliseconds", result.round_milliseconds);
  field("verified", result.is_verified);
  field("pcie", result.link);
}

Json gpus_json(std::span<const Gpu> gpus) { return fields_json(std::vector(gpus.begin(), gpus.end())); }
std::vector<Gpu> gpus_from(const Json& json) { return fields_from<std::vector<Gpu>>(json); }

Json survey_json(const GpuSurvey& survey) { return fields_json(survey); }
GpuSurvey survey_from(const Json& json) { return fields_from<GpuSurvey>(json); }

Json energy_json(const std::optional<Energy>& energy) {
  if (!energy) return {};
  Json json{{"joules", energy->joules()},
            {"kwh", energy->kilowatt_hours()},
            {"joules_per_step", json_of(energy->joules_per_step())}};
  json.update(fields_json(*energy));
  return json;
}

std::optional<Energy> energy_from(const Json& json) { return fields_from<std::optional<Energy>>(json); }

Json copy_json(const CopyResult& result) {
  Json json = fields_json(result);
  const Rates rates = result.rates();
  json.update({{"min_gb_per_second", json_of(rates.least)},
               {"mean_gb_per_second", json_of(rates.mean)},
               {"max_gb_per_second", json_of(rates.most)}});
  return json;
}

CopyResult copy_from(const Json& json) { return fields_from<CopyResult>(json); }

}  // namespace trainsitter

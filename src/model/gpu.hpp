#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "model/names.hpp"

namespace trainsitter {

enum class GpuVendor : std::uint8_t { nvidia, amd };

template <>
struct EnumNames<GpuVendor> {
  static constexpr std::string_view names[] = {"nvidia", "amd"};
};

enum class GpuState : std::uint8_t { ok, lost, not_answering, no_access };

template <>
struct EnumNames<GpuState> {
  static constexpr std::string_view names[] = {"ok", "lost", "not_answering", "no_access"};
};

// Why the clocks are held down. The power cap is normal under load.
enum class Throttle : std::uint8_t { power_cap, thermal, power_brake, hardware };

template <>
struct EnumNames<Throttle> {
  static constexpr std::string_view names[] = {"power_cap", "thermal", "power_brake", "hardware"};
};

enum class ComputeMode : std::uint8_t { shared, exclusive, prohibited };

template <>
struct EnumNames<ComputeMode> {
  static constexpr std::string_view names[] = {"shared", "exclusive", "prohibited"};
};

// In a container the pid may be the host's, so it is never one to signal.
struct GpuProcess {
  int pid = 0;
  std::optional<std::uint64_t> memory_bytes;
  bool is_graphics = false;
  std::optional<std::string> name;  // Only if there is such a process here.
  std::optional<std::string> owner;
  bool is_mps_server = false;

  // No desktop takes that much to draw.
  bool is_tenant() const { return !is_mps_server && (!is_graphics || memory_bytes > std::uint64_t{4} << 30); }
};

struct PcieLink {
  std::optional<int> generation;
  std::optional<int> width;
  std::optional<int> max_generation;  // Of the GPU and its slot together.
  std::optional<int> max_width;
};

// A board, or a MIG slice of one. A slice has its own memory and processes, and its board's other readings.
struct Gpu {
  int index = 0;
  std::optional<int> slice;
  std::string uuid;
  std::string name;
  std::string pci_address;  // As sysfs writes it.
  GpuState state = GpuState::ok;
  bool is_sliced = false;
  std::optional<std::string> instance;  // Of a slice: "GPU instance/compute instance".

  std::optional<std::uint64_t> memory_free_bytes;
  std::optional<std::uint64_t> memory_used_bytes;
  std::optional<std::uint64_t> memory_total_bytes;
  bool has_unified_memory = false;  // The figures are then the host's.
  bool keeps_freed_memory = false;  // The operating system manages it, and counts it as used after a process has ended.
  std::optional<double> utilization_percent;
  std::optional<double> memory_utilization_percent;
  std::optional<double> power_watts;
  std::optional<double> power_limit_watts;
  std::optional<double> default_power_limit_watts;
  std::optional<double> energy_joules;  // Since the driver was loaded.
  std::optional<double> temperature_celsius;
  std::optional<double> clock_mhz;
  std::optional<double> max_clock_mhz;
  std::optional<double> memory_clock_mhz;
  std::optional<std::string> pstate;
  std::optional<std::vector<Throttle>> throttles;
  std::optional<std::vector<GpuProcess>> processes;

  std::optional<ComputeMode> compute_mode;
  std::optional<bool> persistence;
  std::optional<std::uint64_t> uncorrected_ecc_errors;  // Since the driver was loaded.
  std::optional<std::uint64_t> remapped_rows;
  std::optional<bool> remap_pending;
  std::optional<bool> remap_failed;
  std::optional<bool> needs_reset;
  PcieLink link;
  std::optional<std::vector<int>> xids;  // Since the reading before.
  std::vector<int> closeness;            // To each board by index; higher is better connected.

  std::optional<bool> is_shared;  // Of a job's GPU: others use the board too.
  bool is_stray = false;          // The job computes on it, and was given others.

  std::string id() const;     // "3", or "3/1" for a slice.
  std::string label() const;  // "GPU 3"
  Gpu without_readings() const { return {index, slice, uuid, name, pci_address, GpuState::not_answering, is_sliced}; }
  bool has(Throttle throttle) const;
  // Slowed by heat or its power supply, and not merely by its cap.
  std::optional<Throttle> slowdown() const;
  std::span<const GpuProcess> listed_processes() const;
  bool has_compute_processes() const;
  // By more than a display. Memory counts too, since an empty list of processes proves nothing.
  bool is_in_use() const;
  // Why no job should be put on it.
  std::optional<std::string> unhealthy_because() const;
};

struct GpuSurvey {
  Time time;
  GpuVendor vendor = GpuVendor::nvidia;
  std::vector<Gpu> gpus;  // Each board is followed by its slices.
  std::optional<std::string> driver_version;
  std::optional<std::string> cuda_version;
  std::optional<std::string> trouble;  // There is a driver, and it does not work.
  bool indices_are_sure = true;        // The GPU runtime would number the boards as we do.

  const Gpu* find(std::string_view uuid) const;
};

// "97% busy, 61.2 GiB of 79.6 GiB used, 412 W, 71 °C, 1,980 MHz"
std::string describe(const Gpu& gpu);
// "GPU 3", "GPUs 0, 1 and 4"
std::string gpus_label(std::span<const Gpu> gpus);

// What a run has drawn so far.
struct Energy {
  std::optional<double> gpu_joules;
  std::optional<double> cpu_joules;  // Of the whole machine's processors and memory.
  bool from_power = false;           // Some of it is summed from power readings, for lack of a counter.
  bool is_shared = false;            // Others' work on the same GPUs is in it.
  double stepping_joules = 0;        // Between readings of the step, so without start-up.
  std::int64_t steps = 0;

  double joules() const { return gpu_joules.value_or(0) + cpu_joules.value_or(0); }
  double kilowatt_hours() const { return joules() / 3.6e6; }
  std::optional<double> joules_per_step() const {
    return steps > 0 ? std::optional{stepping_joules / static_cast<double>(steps)} : std::nullopt;
  }
};

}  // namespace trainsitter

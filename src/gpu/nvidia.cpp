#include <array>
#include <atomic>
#include <map>
#include <mutex>

#include "base/contains.hpp"
#include "base/little_endian.hpp"
#include "base/text.hpp"
#include "gpu/backend.hpp"
#include "gpu/nvml_api.hpp"
#include "host/allowance.hpp"
#include "host/process.hpp"

namespace trainsitter {
namespace {

using nvml::U32;
using nvml::U64;

// A compositor or a browser may have a small compute context. A simulator that renders is in both lists too.
bool is_of_desktop(const GpuProcess& process) {
  const std::string name = lowercase(process_status(process.pid).value_or(ProcessStatus{}).name);
  return contains_any(name, {"chrom", "firefox", "kwin", "gnome-shell", "xorg"}) ||
         process.memory_bytes.value_or(UINT64_MAX) < std::uint64_t{150} << 20;
}

// The calls on one device. A call that fails costs only its own reading.
class NvmlDevice {
 public:
  NvmlDevice(const nvml::Api& api, nvml::Device handle) : api_{api}, handle_{handle} {}

  bool is_lost() const { return is_lost_; }

  void read_identity(Gpu& gpu) {
    gpu.uuid = text(api_.nvmlDeviceGetUUID).value_or(gpu.uuid);
    gpu.name = text(api_.nvmlDeviceGetName).value_or(gpu.name);
    if (gpu.slice) {
      const auto outer = ask<U32>(api_.nvmlDeviceGetGpuInstanceId);
      const auto inner = ask<U32>(api_.nvmlDeviceGetComputeInstanceId);
      if (outer && inner) gpu.instance = fmt::format("{}/{}", *outer, *inner);
      return;
    }
    if (const auto pci = ask<nvml::PciInfo>(api_.nvmlDeviceGetPciInfo_v3))
      gpu.pci_address = fmt::format("{:04x}:{:02x}:{:02x}.0", pci->domain, pci->bus, pci->device);
    // Older drivers lack the call.
    gpu.keeps_freed_memory =
        ask<U32>(api_.nvmlDeviceGetNumaNodeId) || contains_any(gpu.name, {"GH200", "GB200", "GB300"});
    U32 current = 0;
    U32 pending = 0;
    gpu.is_sliced = api_.nvmlDeviceGetMigMode(handle_, &current, &pending) == nvml::success && current == 1;
  }

  void read_tenancy(Gpu& gpu) {
    read_memory(gpu);
    gpu.processes = processes(api_.nvmlDeviceGetComputeRunningProcesses_v3,
                              api_.nvmlDeviceGetComputeRunningProcesses_v2, api_.nvmlDeviceGetComputeRunningProcesses);
    const auto displays =
        processes(api_.nvmlDeviceGetGraphicsRunningProcesses_v3, api_.nvmlDeviceGetGraphicsRunningProcesses_v2,
                  api_.nvmlDeviceGetGraphicsRunningProcesses);
    const auto clients =
        processes(api_.nvmlDeviceGetMPSComputeRunningProcesses_v3, api_.nvmlDeviceGetMPSComputeRunningProcesses_v2,
                  api_.nvmlDeviceGetMPSComputeRunningProcesses);
    if (!gpu.processes) return;
    std::vector<GpuProcess>& all = *gpu.processes;
    for (const GpuProcess& client : clients.value_or(std::vector<GpuProcess>{})) {
      if (!contains(all, client.pid, &GpuProcess::pid)) all.push_back(client);
    }
    for (const GpuProcess& display : displays.value_or(std::vector<GpuProcess>{})) {
      const auto computing = std::ranges::find(all, display.pid, &GpuProcess::pid);
      if (computing == all.end()) {
        all.push_back({display.pid, display.memory_bytes, true});
      } else {
        computing->is_graphics = is_of_desktop(*computing);
      }
    }
  }

  void read_pulse(Gpu& gpu) {
    const auto rates = ask<nvml::Utilization>(api_.nvmlDeviceGetUtilizationRates);
    gpu.utilization_percent = rates ? std::optional<double>{rates->gpu} : std::nullopt;
    gpu.memory_utilization_percent = rates ? std::optional<double>{rates->memory} : std::nullopt;
    gpu.power_watts = thousandths(ask<U32>(api_.nvmlDeviceGetPowerUsage));
    gpu.energy_joules = thousandths(ask<U64>(api_.nvmlDeviceGetTotalEnergyConsumption));
    const auto heat = ask<nvml::Temperature>(api_.nvmlDeviceGetTemperatureV);
    gpu.temperature_celsius =
        heat ? heat->celsius : std::optional<double>{ask<U32>(api_.nvmlDeviceGetTemperature, U32{0})};
    gpu.clock_mhz = ask<U32>(api_.nvmlDeviceGetClockInfo, nvml::sm_clock);
    gpu.memory_clock_mhz = ask<U32>(api_.nvmlDeviceGetClockInfo, nvml::memory_clock);
    const auto pstate = ask<U32>(api_.nvmlDeviceGetPerformanceState);
    gpu.pstate = pstate && pstate != nvml::unknown_pstate ? std::optional{fmt::format("P{}", *pstate)} : std::nullopt;
    auto reasons = ask<U64>(api_.nvmlDeviceGetCurrentClocksEventReasons);
    if (!reasons) reasons = ask<U64>(api_.nvmlDeviceGetCurrentClocksThrottleReasons);
    gpu.throttles = reasons.transform(throttles_in);
  }

  void read_health(Gpu& gpu) {
    gpu.link = {ask<U32>(api_.nvmlDeviceGetCurrPcieLinkGeneration), ask<U32>(api_.nvmlDeviceGetCurrPcieLinkWidth),
                ask<U32>(api_.nvmlDeviceGetMaxPcieLinkGeneration), ask<U32>(api_.nvmlDeviceGetMaxPcieLinkWidth)};
    gpu.power_limit_watts = thousandths(ask<U32>(api_.nvmlDeviceGetEnforcedPowerLimit));
    gpu.default_power_limit_watts = thousandths(ask<U32>(api_.nvmlDeviceGetPowerManagementDefaultLimit));
    gpu.max_clock_mhz = ask<U32>(api_.nvmlDeviceGetMaxClockInfo, nvml::sm_clock);
    gpu.persistence = ask<U32>(api_.nvmlDeviceGetPersistenceMode).transform(is_on);
    gpu.compute_mode = ask<U32>(api_.nvmlDeviceGetComputeMode).transform([](U32 mode) {
      if (mode == nvml::mode_prohibited) return ComputeMode::prohibited;
      return mode == nvml::mode_exclusive_process ? ComputeMode::exclusive : ComputeMode::shared;
    });
    gpu.uncorrected_ecc_errors =
        ask<U64>(api_.nvmlDeviceGetTotalEccErrors, nvml::uncorrected_errors, nvml::volatile_count);
    U32 corrected = 0;
    U32 uncorrected = 0;
    U32 pending = 0;
    if (const auto failed = ask<U32>(api_.nvmlDeviceGetRemappedRows, &corrected, &uncorrected, &pending)) {
      gpu.remapped_rows = U64{corrected} + uncorrected;
      gpu.remap_pending = pending != 0;
      gpu.remap_failed = *failed != 0;
    } else {
      gpu.remap_pending = ask<U32>(api_.nvmlDeviceGetRetiredPagesPendingStatus).transform(is_on);
    }
    nvml::FieldValue advice{.id = nvml::recovery_action_field};
    if (api_.nvmlDeviceGetFieldValues(handle_, 1, &advice) == nvml::success && advice.result == nvml::success)
      gpu.needs_reset = static_cast<U32>(advice.value) != 0;
  }

  int closeness_to(nvml::Device other) {
    constexpr int over_nvlink = 100;
    if (ask<U32>(api_.nvmlDeviceGetP2PStatus, other, nvml::nvlink_capability) == 0U) return over_nvlink;
    const U32 level = ask<U32>(api_.nvmlDeviceGetTopologyCommonAncestor, other).value_or(nvml::farthest_topology_level);
    return static_cast<int>(nvml::farthest_topology_level - std::min(level, nvml::farthest_topology_level));
  }

  // The numbers may have gaps.
  std::map<int, nvml::Device> slices() {
    std::map<int, nvml::Device> found;
    for (U32 at = 0, count = ask<U32>(api_.nvmlDeviceGetMaxMigDeviceCount).value_or(0); at < count; ++at) {
      if (const auto slice = ask<nvml::Device>(api_.nvmlDeviceGetMigDeviceHandleByIndex, at))
        found[static_cast<int>(at)] = *slice;
    }
    return found;
  }

 private:
  template <typename Value>
  std::optional<Value> ask(const auto& call, auto... arguments) {
    Value value{};
    return succeeds(call(handle_, arguments..., &value)) ? std::optional{value} : std::nullopt;
  }

  bool succeeds(int result) {
    last_result_ = result;
    is_lost_ |= result == nvml::gpu_is_lost || result == nvml::reset_required;
    return result == nvml::success;
  }

  std::optional<std::string> text(const auto& call) {
    std::array<char, 97> buffer{};
    return succeeds(call(handle_, buffer.data(), buffer.size() - 1)) ? std::optional{printable(buffer.data())}
                                                                     : std::nullopt;
  }

  static bool is_on(U32 state) { return state != 0; }

  static std::optional<double> thousandths(std::optional<U64> count) {
    return count ? std::optional{static_cast<double>(*count) / 1000} : std::nullopt;
  }

  static std::vector<Throttle> throttles_in(U64 reasons) {
    std::vector<Throttle> throttles;
    for (const auto& [bits, throttle] : {std::pair{nvml::power_cap_reason, Throttle::power_cap},
                                         {nvml::thermal_reasons, Throttle::thermal},
                                         {nvml::power_brake_reason, Throttle::power_brake},
                                         {nvml::hardware_slowdown_reason, Throttle::hardware}}) {
      if ((reasons & bits) != 0) throttles.push_back(throttle);
    }
    return throttles;
  }

  void read_memory(Gpu& gpu) {
    // The header contradicts itself on whether `used` includes the reserve.
    auto memory = ask<nvml::MemoryV2>(api_.nvmlDeviceGetMemoryInfo_v2).transform([](const nvml::MemoryV2& m) {
      return nvml::Memory{m.total, m.free, m.total - std::min(m.total, m.free + m.reserved)};
    });
    if (!memory) memory = ask<nvml::Memory>(api_.nvmlDeviceGetMemoryInfo);
    gpu.has_unified_memory =
        (memory ? memory->total == 0 : last_result_ == nvml::not_supported) && !gpu.is_sliced && !gpu.slice;
    if (gpu.has_unified_memory) {
      memory = host_memory().transform([](const HostMemory& host) {
        return nvml::Memory{host.total_bytes, host.available_bytes, host.total_bytes - host.available_bytes};
      });
    }
    gpu.memory_total_bytes = memory ? std::optional{memory->total} : std::nullopt;
    gpu.memory_free_bytes = memory ? std::optional{memory->free} : std::nullopt;
    gpu.memory_used_bytes = memory ? std::optional{memory->used} : std::nullopt;
  }

  std::optional<std::vector<GpuProcess>> processes(const auto& newest, const auto& newer, const auto& oldest) {
    if (newest.address != nullptr)
      return processes_through(newest, api_.has_wide_processes ? 32 : sizeof(nvml::Process));
    if (newer.address != nullptr) return processes_through(newer, sizeof(nvml::Process));
    return processes_through(oldest, sizeof(nvml::ProcessV1));
  }

  template <typename Entry>
  std::optional<std::vector<GpuProcess>> processes_through(const DriverCall<int(nvml::Device, U32*, Entry*)>& call,
                                                           std::size_t stride) {
    constexpr U32 most = 1 << 16;
    for (U32 room = 32; room < most;) {
      // Twice the room, in case a driver's entries are wider than we know.
      std::vector<Entry> entries(std::size_t{2} * room);
      U32 count = room;
      if (!succeeds(call(handle_, &count, entries.data()))) {
        if (last_result_ != nvml::insufficient_size) break;
        room = std::max(room, std::min(count, most)) + 16;
        continue;
      }
      const std::string_view bytes{reinterpret_cast<const char*>(entries.data()), entries.size() * sizeof(Entry)};
      std::vector<GpuProcess> found;
      for (U32 at = 0; at < std::min(count, room); ++at) {
        const auto entry = load_little<nvml::ProcessV1>(bytes, at * stride);
        found.push_back(
            {static_cast<int>(entry.pid), entry.memory != ~U64{0} ? std::optional{entry.memory} : std::nullopt});
      }
      return found;
    }
    return std::nullopt;
  }

  const nvml::Api& api_;
  nvml::Device handle_;
  int last_result_ = nvml::success;
  bool is_lost_ = false;
};

class Nvidia final : public GpuBackend {
 public:
  Nvidia(const nvml::Api& api, int init_result) : api_{api} {
    U32 count = 0;
    const int result = init_result != nvml::success ? init_result : api_.nvmlDeviceGetCount_v2(&count);
    if (result != nvml::success) {
      outline_.trouble = trouble_for(result);
      return;
    }
    count = std::min<U32>(count, handles_.size());
    for (U32 index = 0; index < count; ++index) outline_.gpus.push_back({.index = static_cast<int>(index)});
    if (std::array<char, 96> version{}; api_.nvmlSystemGetDriverVersion(version.data(), 95) == nvml::success)
      outline_.driver_version = printable(version.data());
    if (int version = 0; api_.nvmlSystemGetCudaDriverVersion(&version) == nvml::success)
      outline_.cuda_version = fmt::format("{}.{}", version / 1000, version % 1000 / 10);
  }

  GpuSurvey outline() const override { return outline_; }

  void read(std::vector<Gpu>& gpus, ReadingDepth depth) override {
    Gpu& board = gpus.front();
    const auto index = static_cast<std::size_t>(board.index);
    if (handles_[index] == nullptr && !open(board)) return;
    if (depth < ReadingDepth::pulse) return;
    NvmlDevice device{api_, handles_[index]};
    device.read_tenancy(board);
    device.read_pulse(board);
    if (depth >= ReadingDepth::health) device.read_health(board);
    if (depth >= ReadingDepth::topology) {
      board.closeness.assign(outline_.gpus.size(), 0);
      for (std::size_t other = 0; other < outline_.gpus.size(); ++other) {
        // A lost neighbour must not make this board look lost.
        if (other != index && handles_[other] != nullptr)
          board.closeness[other] = NvmlDevice{api_, handles_[index]}.closeness_to(handles_[other]);
      }
    }
    const auto events = take_xid_events(index);
    board.state = device.is_lost() ? GpuState::lost : GpuState::ok;
    if (board.is_sliced && !device.is_lost()) gpus.resize(1);
    if (gpus.front().is_sliced) read_slices(device, gpus);
    for (Gpu& gpu : gpus)
      gpu.xids = events.transform([&](const std::vector<nvml::Event>& all) { return xids_of(gpu, all); });
  }

 private:
  static std::string trouble_for(int result) {
    if (result == nvml::version_mismatch)
      return "the NVIDIA library and the loaded driver differ in version, as after an upgrade with no reboot";
    if (result == nvml::no_permission || result == nvml::blocked_by_system)
      return "access to the NVIDIA driver is denied";
    if (result == nvml::driver_not_loaded) return "the NVIDIA driver is not loaded";
    return result == missing_symbol ? "the NVIDIA library is too old" : fmt::format("NVML fails with error {}", result);
  }

  bool open(Gpu& board) {
    nvml::Device handle = nullptr;
    const int result = api_.nvmlDeviceGetHandleByIndex_v2(static_cast<U32>(board.index), &handle);
    if (result != nvml::success) {
      const bool is_refused = result == nvml::no_permission || result == nvml::blocked_by_system;
      board.state = is_refused ? GpuState::no_access : GpuState::lost;
      return false;
    }
    NvmlDevice{api_, handle}.read_identity(board);
    handles_[static_cast<std::size_t>(board.index)] = handle;
    return true;
  }

  void read_slices(NvmlDevice& device, std::vector<Gpu>& gpus) {
    for (Gpu& known : gpus) known.state = gpus.front().state;
    if (device.is_lost()) return;
    for (const auto& [number, handle] : device.slices()) {
      Gpu slice = gpus.front();
      slice.slice = number;
      slice.is_sliced = false;
      slice.uuid.clear();
      slice.utilization_percent = slice.memory_utilization_percent = std::nullopt;
      NvmlDevice part{api_, handle};
      part.read_identity(slice);
      part.read_tenancy(slice);
      gpus.push_back(std::move(slice));
    }
  }

  // A slice has only its own, and those of the whole board.
  static std::vector<int> xids_of(const Gpu& gpu, const std::vector<nvml::Event>& events) {
    std::vector<int> xids;
    for (const nvml::Event& event : events) {
      if (!gpu.instance || event.gpu_instance == nvml::whole_board ||
          gpu.instance->starts_with(fmt::format("{}/", event.gpu_instance)))
        xids.push_back(static_cast<int>(event.data));
    }
    return xids;
  }

  // Each board has an event set of its own, so that no thread waits for another.
  std::optional<std::vector<nvml::Event>> take_xid_events(std::size_t index) {
    std::optional<nvml::EventSet>& events = events_[index];
    if (!events) {
      nvml::EventSet made = nullptr;
      const bool listens = api_.nvmlEventSetCreate(&made) == nvml::success &&
                           api_.nvmlDeviceRegisterEvents(handles_[index], nvml::xid_event, made) == nvml::success;
      events = listens ? made : nullptr;
    }
    if (*events == nullptr) return std::nullopt;
    std::vector<nvml::Event> xids;
    constexpr std::size_t most = 64;
    for (nvml::Event event{}; xids.size() < most && api_.nvmlEventSetWait_v2(*events, &event, 0) == nvml::success;)
      xids.push_back(event);
    return xids;
  }

  static constexpr std::size_t most_boards = 128;

  nvml::Api api_;
  GpuSurvey outline_;
  std::array<std::atomic<nvml::Device>, most_boards> handles_{};
  std::array<std::optional<nvml::EventSet>, most_boards> events_;
};

}  // namespace

bool has_nvidia_hardware() {
  return std::ranges::any_of(list_folder_or_nothing("/sys/bus/pci/devices"), [](const auto& device) {
    constexpr std::string_view display_class = "0x03";
    return trim(read_file(device.path() / "vendor").value_or("")) == "0x10de" &&
           read_file(device.path() / "class").value_or("").starts_with(display_class);
  });
}

std::unique_ptr<GpuBackend> open_nvidia() {
  void* const library = load_driver_library({"libnvidia-ml.so.1", "/usr/lib/wsl/lib/libnvidia-ml.so.1"});
  if (library == nullptr) return nullptr;
  const nvml::Api api{library};
  const int result = api.nvmlInit_v2();
  // A cluster's login nodes often have the library and no GPU.
  if (result == nvml::driver_not_loaded && !has_nvidia_hardware()) return nullptr;
  return std::make_unique<Nvidia>(api, result);
}

}  // namespace trainsitter

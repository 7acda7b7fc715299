#pragma once

#include <cstdint>

#include "gpu/driver_library.hpp"

// The part of NVML that we call, declared here so that building needs no toolkit.
namespace trainsitter::nvml {

using Device = struct OpaqueDevice*;
using EventSet = struct OpaqueEventSet*;
using U32 = std::uint32_t;
using U64 = std::uint64_t;

inline constexpr int success = 0;
inline constexpr int not_supported = 3;
inline constexpr int no_permission = 4;
inline constexpr int insufficient_size = 7;
inline constexpr int driver_not_loaded = 9;
inline constexpr int gpu_is_lost = 15;
inline constexpr int reset_required = 16;
inline constexpr int blocked_by_system = 17;
inline constexpr int version_mismatch = 18;

inline constexpr U32 sm_clock = 1;
inline constexpr U32 memory_clock = 2;
inline constexpr U32 uncorrected_errors = 1;
inline constexpr U32 volatile_count = 0;
inline constexpr U32 mode_prohibited = 2;
inline constexpr U32 mode_exclusive_process = 3;
inline constexpr U32 unknown_pstate = 32;
inline constexpr U32 nvlink_capability = 2;
inline constexpr U32 farthest_topology_level = 50;
inline constexpr U32 recovery_action_field = 230;
inline constexpr U64 xid_event = 0x8;
inline constexpr U32 whole_board = 0xffffffff;  // As an event's instance.

inline constexpr U64 power_cap_reason = 0x4;
inline constexpr U64 hardware_slowdown_reason = 0x8;
inline constexpr U64 thermal_reasons = 0x20 | 0x40;
inline constexpr U64 power_brake_reason = 0x80;

template <typename Struct>
constexpr U32 struct_version(U32 number) {
  return static_cast<U32>(sizeof(Struct)) | number << 24;
}

struct PciInfo {
  char legacy_bus_id[16];
  U32 domain, bus, device, device_id, subsystem_id;
  char bus_id[32];
};

struct Memory {
  U64 total, free, used;
};

struct MemoryV2 {
  U32 version = struct_version<MemoryV2>(2);
  U64 total, reserved, free, used;
};

struct Utilization {
  U32 gpu, memory;
};

struct Temperature {
  U32 version = struct_version<Temperature>(1);
  U32 sensor;
  int celsius;
};

struct ProcessV1 {
  U32 pid;
  U64 memory;
};

struct Process {
  U32 pid;
  U64 memory;
  U32 gpu_instance, compute_instance;
};

struct FieldValue {
  U32 id, scope;
  std::int64_t time, latency;
  U32 type;
  int result;
  U64 value;
};

struct Event {
  Device device;
  U64 type, data;
  U32 gpu_instance, compute_instance;
};

// clang-format off
#define TRAINSITTER_NVML_CALLS(CALL)                                        \
  CALL(nvmlInit_v2, ())                                                     \
  CALL(nvmlSystemGetDriverVersion, (char*, U32))                            \
  CALL(nvmlSystemGetCudaDriverVersion, (int*))                              \
  CALL(nvmlDeviceGetCount_v2, (U32*))                                       \
  CALL(nvmlDeviceGetHandleByIndex_v2, (U32, Device*))                       \
  CALL(nvmlDeviceGetUUID, (Device, char*, U32))                             \
  CALL(nvmlDeviceGetName, (Device, char*, U32))                             \
  CALL(nvmlDeviceGetPciInfo_v3, (Device, PciInfo*))                         \
  CALL(nvmlDeviceGetMemoryInfo, (Device, Memory*))                          \
  CALL(nvmlDeviceGetMemoryInfo_v2, (Device, MemoryV2*))                     \
  CALL(nvmlDeviceGetUtilizationRates, (Device, Utilization*))               \
  CALL(nvmlDeviceGetPowerUsage, (Device, U32*))                             \
  CALL(nvmlDeviceGetEnforcedPowerLimit, (Device, U32*))                     \
  CALL(nvmlDeviceGetPowerManagementDefaultLimit, (Device, U32*))            \
  CALL(nvmlDeviceGetTotalEnergyConsumption, (Device, U64*))                 \
  CALL(nvmlDeviceGetTemperature, (Device, U32, U32*))                       \
  CALL(nvmlDeviceGetTemperatureV, (Device, Temperature*))                   \
  CALL(nvmlDeviceGetClockInfo, (Device, U32, U32*))                         \
  CALL(nvmlDeviceGetMaxClockInfo, (Device, U32, U32*))                      \
  CALL(nvmlDeviceGetPerformanceState, (Device, U32*))                       \
  CALL(nvmlDeviceGetCurrentClocksEventReasons, (Device, U64*))              \
  CALL(nvmlDeviceGetCurrentClocksThrottleReasons, (Device, U64*))           \
  CALL(nvmlDeviceGetTotalEccErrors, (Device, U32, U32, U64*))               \
  CALL(nvmlDeviceGetRemappedRows, (Device, U32*, U32*, U32*, U32*))         \
  CALL(nvmlDeviceGetRetiredPagesPendingStatus, (Device, U32*))              \
  CALL(nvmlDeviceGetFieldValues, (Device, int, FieldValue*))                \
  CALL(nvmlDeviceGetCurrPcieLinkGeneration, (Device, U32*))                 \
  CALL(nvmlDeviceGetCurrPcieLinkWidth, (Device, U32*))                      \
  CALL(nvmlDeviceGetMaxPcieLinkGeneration, (Device, U32*))                  \
  CALL(nvmlDeviceGetMaxPcieLinkWidth, (Device, U32*))                       \
  CALL(nvmlDeviceGetComputeMode, (Device, U32*))                            \
  CALL(nvmlDeviceGetPersistenceMode, (Device, U32*))                        \
  CALL(nvmlDeviceGetMigMode, (Device, U32*, U32*))                          \
  CALL(nvmlDeviceGetMaxMigDeviceCount, (Device, U32*))                      \
  CALL(nvmlDeviceGetMigDeviceHandleByIndex, (Device, U32, Device*))         \
  CALL(nvmlDeviceGetGpuInstanceId, (Device, U32*))                          \
  CALL(nvmlDeviceGetComputeInstanceId, (Device, U32*))                      \
  CALL(nvmlDeviceGetComputeRunningProcesses, (Device, U32*, ProcessV1*))    \
  CALL(nvmlDeviceGetComputeRunningProcesses_v2, (Device, U32*, Process*))   \
  CALL(nvmlDeviceGetComputeRunningProcesses_v3, (Device, U32*, Process*))   \
  CALL(nvmlDeviceGetGraphicsRunningProcesses, (Device, U32*, ProcessV1*))   \
  CALL(nvmlDeviceGetGraphicsRunningProcesses_v2, (Device, U32*, Process*))  \
  CALL(nvmlDeviceGetGraphicsRunningProcesses_v3, (Device, U32*, Process*))  \
  CALL(nvmlDeviceGetMPSComputeRunningProcesses, (Device, U32*, ProcessV1*)) \
  CALL(nvmlDeviceGetMPSComputeRunningProcesses_v2, (Device, U32*, Process*)) \
  CALL(nvmlDeviceGetMPSComputeRunningProcesses_v3, (Device, U32*, Process*)) \
  CALL(nvmlDeviceGetNumaNodeId, (Device, U32*))                             \
  CALL(nvmlDeviceGetTopologyCommonAncestor, (Device, Device, U32*))         \
  CALL(nvmlDeviceGetP2PStatus, (Device, Device, U32, U32*))                 \
  CALL(nvmlEventSetCreate, (EventSet*))                                     \
  CALL(nvmlDeviceRegisterEvents, (Device, U64, EventSet))                   \
  CALL(nvmlEventSetWait_v2, (EventSet, Event*, U32))
// clang-format on

struct Api {
  explicit Api(void* library)
      : has_wide_processes{::dlsym(library, "nvmlDeviceGetConfComputeMemSizeInfo") != nullptr &&
                           ::dlsym(library, "nvmlDeviceGetRunningProcessDetailList") == nullptr} {
    TRAINSITTER_NVML_CALLS(TRAINSITTER_FIND_CALL)
  }

  // Some 535 drivers write 32 bytes a process through the _v3 calls.
  bool has_wide_processes;
  TRAINSITTER_NVML_CALLS(TRAINSITTER_DECLARE_CALL)
};

}  // namespace trainsitter::nvml

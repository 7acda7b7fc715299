// A stand-in for libnvidia-ml.so.1, with the signatures and layouts of NVIDIA's own header.

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <map>
#include <mutex>

#include "script.hpp"

struct nvmlDevice_st {
  std::string key;  // "3", or "3/1" for a slice.
};

struct nvmlEventSet_st {
  nvmlDevice_t device = nullptr;
  std::size_t told = 0;
};

namespace {

using stand_in::Answer;
using stand_in::answer;

nvmlReturn_t result_of(const Answer& given) { return static_cast<nvmlReturn_t>(given.error); }

// The key "all" lets every call on a device fail alike.
Answer ask(nvmlDevice_t device, const std::string& field) {
  const Answer all = answer(device->key + ".all");
  return all.error != NVML_ERROR_NOT_SUPPORTED ? all : answer(device->key + "." + field);
}

template <typename... Values>
nvmlReturn_t give(const Answer& given, Values*... targets) {
  if (given.error != 0) return result_of(given);
  const auto numbers = given.numbers();
  std::size_t at = 0;
  ((*targets = static_cast<Values>(numbers.at(at++))), ...);
  return NVML_SUCCESS;
}

nvmlReturn_t give_text(const Answer& given, char* text, unsigned size) {
  if (given.error == 0) std::snprintf(text, size, "%s", given.text.c_str());
  return result_of(given);
}

nvmlReturn_t give_handle(const std::string& key, nvmlDevice_t* device) {
  static std::mutex mutex;
  static std::map<std::string, nvmlDevice_st> devices;
  const Answer handle = answer(key + ".handle");
  if (handle.error != 0) return handle.error == NVML_ERROR_NOT_SUPPORTED ? NVML_ERROR_NOT_FOUND : result_of(handle);
  const std::lock_guard lock{mutex};
  *device = &devices.try_emplace(key, key).first->second;
  return NVML_SUCCESS;
}

// The script has pairs of a pid and its bytes.
nvmlReturn_t give_processes(const Answer& given, unsigned* count, void* entries, std::size_t stride) {
  if (given.error != 0) return result_of(given);
  const auto numbers = given.numbers();
  const unsigned room = *count;
  *count = static_cast<unsigned>(numbers.size() / 2);
  if (*count > room) return NVML_ERROR_INSUFFICIENT_SIZE;
  for (std::size_t at = 0; at < *count; ++at) {
    const nvmlProcessInfo_v1_t entry{static_cast<unsigned>(numbers[2 * at]), numbers[2 * at + 1]};
    std::memset(static_cast<char*>(entries) + at * stride, 0xff, stride);
    std::memcpy(static_cast<char*>(entries) + at * stride, &entry, sizeof entry);
  }
  return NVML_SUCCESS;
}

}  // namespace

#define GIVES(function, Type, field) \
  nvmlReturn_t function(nvmlDevice_t device, std::add_pointer_t<Type> value) { return give(ask(device, field), value); }

extern "C" {

nvmlReturn_t nvmlInit_v2() { return result_of(answer("init")); }
nvmlReturn_t nvmlInitWithFlags(unsigned /*flags*/) { return nvmlInit_v2(); }
nvmlReturn_t nvmlShutdown() { return NVML_SUCCESS; }
const char* nvmlErrorString(nvmlReturn_t /*result*/) { return "scripted error"; }
nvmlReturn_t nvmlSystemGetDriverVersion(char* text, unsigned size) { return give_text(answer("driver"), text, size); }
nvmlReturn_t nvmlSystemGetCudaDriverVersion(int* version) { return give(answer("cuda"), version); }
nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) { return give(answer("count"), count); }
nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* device) {
  return give_handle(std::to_string(index), device);
}
nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned* index) { return give({0, device->key}, index); }
nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* text, unsigned size) {
  return give_text(ask(device, "uuid"), text, size);
}
nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char* text, unsigned size) {
  return give_text(ask(device, "name"), text, size);
}
nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t* pci) {
  return give(ask(device, "pci"), &pci->domain, &pci->bus, &pci->device);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t* memory) {
  const nvmlReturn_t result = give(ask(device, "memory"), &memory->total, &memory->free);
  memory->used = memory->total - memory->free;
  return result;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t* rates) {
  static std::atomic<int> samples = 0;
  const Answer first = ask(device, "busy_at_first");
  return give(first.error == 0 && ++samples <= 2 ? first : ask(device, "busy"), &rates->gpu, &rates->memory);
}

// The script gives the milliwatts at which it runs.
nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device, unsigned long long* millijoules) {
  const auto now =
      std::chrono::duration_cast<std::chrono::milliseconds>(std::chrono::steady_clock::now().time_since_epoch());
  const nvmlReturn_t result = give(ask(device, "energy_rate"), millijoules);
  *millijoules = *millijoules * static_cast<unsigned long long>(now.count()) / 1000;
  return result;
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t /*sensor*/, unsigned* celsius) {
  return give(ask(device, "temperature"), celsius);
}
nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned* mhz) {
  return give(ask(device, type == NVML_CLOCK_SM ? "clock" : (type == NVML_CLOCK_MEM ? "memory_clock" : "none")), mhz);
}
nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t /*type*/, unsigned* mhz) {
  return give(ask(device, "max_clock"), mhz);
}
nvmlReturn_t nvmlDeviceGetEncoderUtilization(nvmlDevice_t /*device*/, unsigned* /*percent*/, unsigned* /*period*/) {
  return NVML_ERROR_NOT_SUPPORTED;
}
nvmlReturn_t nvmlDeviceGetDecoderUtilization(nvmlDevice_t /*device*/, unsigned* /*percent*/, unsigned* /*period*/) {
  return NVML_ERROR_NOT_SUPPORTED;
}

GIVES(nvmlDeviceGetFanSpeed, unsigned, "fan")
GIVES(nvmlDeviceGetPowerUsage, unsigned, "milliwatts")
GIVES(nvmlDeviceGetEnforcedPowerLimit, unsigned, "milliwatt_limit")
GIVES(nvmlDeviceGetPowerManagementDefaultLimit, unsigned, "default_milliwatt_limit")
GIVES(nvmlDeviceGetPerformanceState, nvmlPstates_t, "pstate")
GIVES(nvmlDeviceGetRetiredPagesPendingStatus, nvmlEnableState_t, "retirement_pending")
GIVES(nvmlDeviceGetCurrPcieLinkWidth, unsigned, "width")
GIVES(nvmlDeviceGetMaxPcieLinkGeneration, unsigned, "max_generation")
GIVES(nvmlDeviceGetMaxPcieLinkWidth, unsigned, "max_width")
GIVES(nvmlDeviceGetComputeMode, nvmlComputeMode_t, "mode")
GIVES(nvmlDeviceGetPersistenceMode, nvmlEnableState_t, "persistence")
GIVES(nvmlDeviceGetMaxMigDeviceCount, unsigned, "most_slices")
GIVES(nvmlDeviceGetGpuInstanceId, unsigned, "gpu_instance")
GIVES(nvmlDeviceGetComputeInstanceId, unsigned, "compute_instance")

nvmlReturn_t nvmlDeviceGetCurrPcieLinkGeneration(nvmlDevice_t device, unsigned* generation) {
  return give(std::getenv(stand_in::copying_variable) != nullptr ? ask(device, "generation") : Answer{0, "1"},
              generation);
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t type, nvmlEccCounterType_t counter,
                                         unsigned long long* count) {
  return give(ask(device, type == NVML_MEMORY_ERROR_TYPE_UNCORRECTED && counter == NVML_VOLATILE_ECC ? "ecc" : "none"),
              count);
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned* current, unsigned* pending) {
  return give(ask(device, "mig"), current, pending);
}
nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned index, nvmlDevice_t* slice) {
  return give_handle(device->key + "/" + std::to_string(index), slice);
}

nvmlReturn_t nvmlDeviceGetTopologyCommonAncestor(nvmlDevice_t device, nvmlDevice_t other,
                                                 nvmlGpuTopologyLevel_t* level) {
  *level = ask(device, "switch").text == ask(other, "switch").text ? NVML_TOPOLOGY_SINGLE : NVML_TOPOLOGY_SYSTEM;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetP2PStatus(nvmlDevice_t device, nvmlDevice_t other, nvmlGpuP2PCapsIndex_t index,
                                    nvmlGpuP2PStatus_t* status) {
  const Answer bridge = ask(device, "nvlink");
  const bool linked =
      index == NVML_P2P_CAPS_INDEX_NVLINK && bridge.error == 0 && bridge.text == ask(other, "nvlink").text;
  *status = linked ? NVML_P2P_STATUS_OK : NVML_P2P_STATUS_NOT_SUPPORTED;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t* set) {
  *set = new nvmlEventSet_st;
  return NVML_SUCCESS;
}

// Only events from then on are delivered.
nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, unsigned long long types, nvmlEventSet_t set) {
  const Answer xids = ask(device, "xids");
  *set = {device, xids.numbers().size()};
  return types == nvmlEventTypeXidCriticalError ? result_of(xids) : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t* event, unsigned /*milliseconds*/) {
  const auto xids = answer(set->device->key + ".xids").numbers();
  if (set->told >= xids.size()) return NVML_ERROR_TIMEOUT;
  const Answer instance = answer(set->device->key + ".xid_instance");
  *event = {set->device, nvmlEventTypeXidCriticalError, xids[set->told++],
            instance.error == 0 ? static_cast<unsigned>(instance.number()) : ~0U};
  return NVML_SUCCESS;
}

#if GENERATION == 470

GIVES(nvmlDeviceGetCurrentClocksThrottleReasons, unsigned long long, "reasons")
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t device, unsigned* count, nvmlProcessInfo_v1_t* entries) {
  return give_processes(ask(device, "processes"), count, entries, sizeof *entries);
}

#else

GIVES(nvmlDeviceGetCurrentClocksEventReasons, unsigned long long, "reasons")

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t* memory) {
  if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  const nvmlReturn_t result = give(ask(device, "memory"), &memory->total, &memory->free, &memory->reserved);
  memory->used = memory->total - memory->free - memory->reserved;
  return result;
}

nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t device, unsigned* corrected, unsigned* uncorrected,
                                       unsigned* pending, unsigned* failed) {
  return give(ask(device, "rows"), corrected, uncorrected, pending, failed);
}

constexpr std::size_t process_bytes = GENERATION == 535 ? 32 : sizeof(nvmlProcessInfo_t);
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned* count, nvmlProcessInfo_t* entries) {
  return give_processes(ask(device, "processes"), count, entries, process_bytes);
}
nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t device, unsigned* count,
                                                      nvmlProcessInfo_t* entries) {
  return give_processes(ask(device, "graphics"), count, entries, process_bytes);
}
nvmlReturn_t nvmlDeviceGetMPSComputeRunningProcesses_v3(nvmlDevice_t device, unsigned* count,
                                                        nvmlProcessInfo_t* entries) {
  return give_processes(ask(device, "mps_clients"), count, entries, process_bytes);
}
GIVES(nvmlDeviceGetNumaNodeId, unsigned, "numa_node")
nvmlReturn_t nvmlDeviceGetConfComputeMemSizeInfo(nvmlDevice_t /*device*/, nvmlConfComputeMemSizeInfo_t* /*info*/) {
  return NVML_ERROR_NOT_SUPPORTED;
}

#endif
#if GENERATION == 580

nvmlReturn_t nvmlDeviceGetRunningProcessDetailList(nvmlDevice_t /*device*/, nvmlProcessDetailList_t* /*list*/) {
  return NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetTemperatureV(nvmlDevice_t device, nvmlTemperature_t* heat) {
  return heat->version == nvmlTemperature_v1 ? give(ask(device, "temperature"), &heat->temperature)
                                             : NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t* fields) {
  for (int at = 0; at < count; ++at) {
    fields[at].valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
    fields[at].nvmlReturn =
        give(ask(device, fields[at].fieldId == NVML_FI_DEV_GET_GPU_RECOVERY_ACTION ? "recovery" : "none"),
             &fields[at].value.uiVal);
  }
  return NVML_SUCCESS;
}

#endif
}

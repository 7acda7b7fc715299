// A stand-in for libcuda.so.1. Copies are real, between blocks of ordinary memory; their times come from the script.

#include <cuda.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "script.hpp"

#if GENERATION < 580
#undef cuEventElapsedTime
#undef cuDeviceGetUuid
#endif

struct CUctx_st {
  int board;
  std::set<CUcontext> peers;
};

struct CUstream_st {
  CUcontext context;
  double milliseconds = 0;
};

struct CUevent_st {
  double milliseconds = 0;
};

namespace {

bool has_started = false;
CUcontext current = nullptr;
std::vector<int> boards;  // By CUDA's ordinal.
std::set<const void*> pinned;

stand_in::Answer ask(int board, const std::string& field) {
  return stand_in::answer(std::to_string(board) + "." + field);
}

void* pointer_to(CUdeviceptr address) { return reinterpret_cast<void*>(address); }  // NOLINT(performance-no-int-to-ptr)

// The script's rates are in MB/s.
CUresult copy(void* to, const void* from, std::size_t bytes, CUstream stream, const std::string& rate, double share) {
  if (stream->context != current) return CUDA_ERROR_INVALID_CONTEXT;
  const stand_in::Answer speed = ask(current->board, rate);
  if (speed.error != 0) return static_cast<CUresult>(speed.error);
  const std::string fault = ask(current->board, rate + "_fault").text;
  if (fault != "drops") std::memcpy(to, from, bytes);
  if (fault == "flips") static_cast<char*>(to)[bytes - 1] ^= 1;
  stream->milliseconds += static_cast<double>(bytes) / static_cast<double>(speed.number()) / share / 1000;
  ::setenv(stand_in::copying_variable, "1", 1);
  return CUDA_SUCCESS;
}

}  // namespace

extern "C" {

// The fastest first unless told otherwise, and only those that can be opened and whose UUIDs are in
// CUDA_VISIBLE_DEVICES.
CUresult cuInit(unsigned /*flags*/) {
  const char* const visible = std::getenv("CUDA_VISIBLE_DEVICES");
  for (int board = 0; board < static_cast<int>(stand_in::answer("count").number()); ++board) {
    if (ask(board, "handle").error != 0) continue;
    if (visible == nullptr || std::strstr(visible, ask(board, "uuid").text.c_str()) != nullptr) boards.push_back(board);
  }
  const char* const order = std::getenv("CUDA_DEVICE_ORDER");
  has_started = true;
  if (order == nullptr || std::strcmp(order, "PCI_BUS_ID") != 0)
    std::ranges::stable_sort(boards, std::greater{}, [](int board) { return ask(board, "max_clock").number(); });
  return static_cast<CUresult>(stand_in::answer("cuda_init").error);
}

CUresult cuGetErrorString(CUresult /*error*/, const char** text) {
  *text = "scripted error";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  *count = static_cast<int>(boards.size());
  return has_started ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = boards.at(static_cast<std::size_t>(ordinal));
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  std::string digits = ask(device, "uuid").text.substr(4);
  std::erase(digits, '-');
  for (std::size_t at = 0; at < 16; ++at)
    uuid->bytes[at] = static_cast<char>(std::stoi(digits.substr(2 * at, 2), nullptr, 16));
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  static CUctx_st contexts[64];
  *context = &contexts[device];
  (*context)->board = device;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  current = context;
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(std::size_t* free, std::size_t* total) {
  const auto memory = ask(current->board, "memory").numbers();
  *total = memory.at(0);
  *free = memory.at(1);
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, std::size_t bytes) {
  if (ask(current->board, "allocation").error == CUDA_ERROR_OUT_OF_MEMORY) return CUDA_ERROR_OUT_OF_MEMORY;
  *address = reinterpret_cast<CUdeviceptr>(std::calloc(bytes, 1));
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void** memory, std::size_t bytes, unsigned /*flags*/) {
  pinned.insert(*memory = std::calloc(bytes, 1));
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, std::size_t bytes, CUstream stream) {
  return copy(pointer_to(to), from, bytes, stream, "upload", pinned.contains(from) ? 1 : 0.5);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return copy(to, pointer_to(from), bytes, stream, "download", pinned.contains(to) ? 1 : 0.5);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
                           std::size_t bytes, CUstream stream) {
  const bool is_direct = from_context->peers.contains(to_context);
  return copy(pointer_to(to), pointer_to(from), bytes, stream, is_direct ? "peer" : "download", is_direct ? 1 : 0.5);
}

CUresult cuDeviceCanAccessPeer(int* possible, CUdevice device, CUdevice peer) {
  *possible = ask(device, "nvlink").error == 0 && ask(device, "nvlink").text == ask(peer, "nvlink").text ? 1 : 0;
  return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned /*flags*/) {
  return current->peers.insert(peer).second ? CUDA_SUCCESS : CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
}

CUresult cuStreamCreate(CUstream* stream, unsigned /*flags*/) {
  *stream = new CUstream_st{current};
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  *event = new CUevent_st;
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  event->milliseconds = stream->milliseconds;
  return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent /*event*/) {
  ::unsetenv(stand_in::copying_variable);
  return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent began, CUevent ended) {
  *milliseconds = static_cast<float>(ended->milliseconds - began->milliseconds);
  return CUDA_SUCCESS;
}
}

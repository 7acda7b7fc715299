#include "control/gpus/gpu_swap.hpp"

#include <future>

namespace trainsitter {

GpuSwap::GpuSwap(PickOptions options, Fd lease) : options_{std::move(options)}, lease_{std::move(lease)} {
  if (!options_.count) lease_.reset();
}

std::vector<std::string> GpuSwap::leased() const {
  return lease_ ? leased_uuids(lease_.get()) : std::vector<std::string>{};
}

void GpuSwap::add_suspects(const Failure& failure, std::span<const GpuFault> faults) {
  for (const GpuFault& fault : faults) (fault.bars_gpu ? suspect_ : excused_).insert(fault.uuid);
  if (!faults.empty() || failure.cause != Cause::gpu_hardware) return;
  // Only the job's own message tells of it. On one machine, a rank has the GPU in its place.
  const std::vector<std::string> held = leased();
  if (failure.rank >= 0 && failure.rank < std::ssize(held)) {
    suspect_.insert(held[static_cast<std::size_t>(*failure.rank)]);
  } else {
    suspect_.insert(held.begin(), held.end());
  }
}

Pick GpuSwap::after(const Failure& failure, std::span<const GpuFault> faults,
                    const std::function<void()>& while_waiting) {
  if (!lease_) return {};
  add_suspects(failure, faults);
  auto replacing =
      std::async(std::launch::async, [this] { return replace_gpus(options_, lease_.get(), suspect_, excused_); });
  while (replacing.wait_for(std::chrono::milliseconds{500}) != std::future_status::ready) while_waiting();
  return replacing.get();
}

}  // namespace trainsitter

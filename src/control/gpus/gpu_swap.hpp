#pragma once

#include <functional>

#include "control/gpus/picker.hpp"
#include "judge/gpus/gpu_health.hpp"
#include "model/failure.hpp"

namespace trainsitter {

// Moves a run whose GPUs we picked off those that have failed.
class GpuSwap {
 public:
  // Without a lease it does nothing.
  GpuSwap(PickOptions options, Fd lease);

  std::vector<std::string> leased() const;
  // It has no GPUs if they stay the same. `while_waiting` is called while the driver is slow.
  Pick after(const Failure& failure, std::span<const GpuFault> faults, const std::function<void()>& while_waiting);
  void release() { lease_.reset(); }

 private:
  void add_suspects(const Failure& failure, std::span<const GpuFault> faults);

  PickOptions options_;
  Fd lease_;
  std::set<std::string> excused_;
  std::set<std::string> suspect_;
};

}  // namespace trainsitter

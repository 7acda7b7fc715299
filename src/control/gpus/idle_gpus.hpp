#pragma once

#include "gpu/leases.hpp"
#include "model/gpu.hpp"

namespace trainsitter {

// The visible GPUs, by whether a test may use them.
struct IdleGpus {
  std::vector<Gpu> idle;
  std::vector<Gpu> unreachable;
  std::vector<std::string> left_alone;  // "GPU 1 is in use and was left alone"
  HeldLease lease;                      // It keeps picks off the idle ones.
};

IdleGpus lease_idle_gpus(const GpuSurvey& survey, const Path& lease_folder, bool takes_busy_ones);

}  // namespace trainsitter

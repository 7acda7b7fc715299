#pragma once

#include <functional>

#include "host/spawn.hpp"
#include "model/gpu.hpp"

// The variables through which a process is given its GPUs, in both directions.
namespace trainsitter {

using VariableLookup = std::function<std::optional<std::string>(std::string_view)>;
using CudaOrder = std::function<std::vector<std::string>(bool by_bus)>;

// The variable that selects this vendor's GPUs.
std::string_view selecting_variable(GpuVendor vendor);
bool restricts_gpus(const VariableLookup& variable);

// Those that a process with these variables may use, in its order, with a sliced board replaced by its slices. CUDA
// is asked for its order only where that may differ from ours.
std::vector<Gpu> visible_gpus(const GpuSurvey& survey, const VariableLookup& variable, const CudaOrder& order = {});

// What gives a job these and no others, in this order. They are indices wherever those are certain, since some
// libraries take no UUID.
VariableChanges variables_for(const GpuSurvey& survey, std::span<const Gpu> gpus, const CudaOrder& order = {});

}  // namespace trainsitter

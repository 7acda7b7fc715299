#pragma once

#include <functional>

#include "base/error.hpp"
#include "model/burn.hpp"

namespace trainsitter {

// It is told of the stage, and of how much of the products' time has passed.
using BurnProgress = std::function<void(std::string_view, double)>;

// Loads those GPUs through the user's PyTorch, or with none the CPU. The error is that no device could begin.
Result<BurnReport> burn_in(const GpuSurvey& survey, std::span<const Gpu> gpus, Seconds duration,
                           const BurnProgress& on_progress);

}  // namespace trainsitter

#pragma once

#include "model/json.hpp"
#include "model/tensor_looks.hpp"

namespace trainsitter {

// Returns whether the probe's fact is one about tensors.
bool add_tensor_fact(TensorLooks& looks, const Json& fact, const std::string& process);

}  // namespace trainsitter

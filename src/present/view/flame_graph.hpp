#pragma once

#include "model/diagnosis.hpp"

namespace trainsitter {

// The step's phases, its hot lines, and flame graphs of the trainers and of their loader workers.
std::string stacks_html(const Observations& run, const Diagnosis& diagnosis);

}  // namespace trainsitter

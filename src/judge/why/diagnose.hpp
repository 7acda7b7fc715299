#pragma once

#include "model/diagnosis.hpp"

namespace trainsitter {

// Where a run's time goes. A live run, a stored one and a bare log differ only in what they bring.
Diagnosis diagnose(Observations run);

// One that costs a quarter of the run or more, if there is one.
std::optional<Finding> clear_bottleneck(Observations run);

}  // namespace trainsitter

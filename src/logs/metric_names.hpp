#pragma once

#include "logs/read_options.hpp"
#include "model/metric.hpp"

namespace trainsitter {

Metric metric_of(std::string_view name, const ReadOptions& options);

}  // namespace trainsitter

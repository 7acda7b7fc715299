#pragma once

#include <span>

#include "model/failure.hpp"
#include "model/flight_record.hpp"

namespace trainsitter {

// Whether the output shows only how the ranks' talk broke down, and not why.
bool may_be_collectives_fault(const Failure& failure);

// What the flight recorders make of such a failure, if they know better than the output.
std::optional<Failure> recorded_cause(const Failure& by_output, std::span<const FlightRecord> records);

}  // namespace trainsitter

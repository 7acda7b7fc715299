#pragma once

#include <span>

#include "model/failure.hpp"
#include "model/flight_record.hpp"

namespace trainsitter {

// Follows the ranks' waits through their groups to those that hold up all others. Nothing if the ranks agree, and
// none had waited long.
std::optional<Failure> find_stuck_ranks(std::span<const FlightRecord> records);

}  // namespace trainsitter

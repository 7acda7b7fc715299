#pragma once

#include <span>

#include "model/failure.hpp"
#include "model/flight_record.hpp"

namespace trainsitter {

// A dump of a healthy job has calls under way too.
inline constexpr Seconds long_wait{5};

struct StuckRanks {
  Failure failure;
  bool is_mismatch = false;  // In kind, size or order. Otherwise the ranks wait for one that may yet come.
  bool is_proof = false;     // The probe has seen the ranks blocked in it, so nothing can wake them.
};

// Follows the ranks' waits through their groups to those that hold up all others. Nothing if the ranks agree, and
// none had waited long.
std::optional<StuckRanks> find_stuck_ranks(std::span<const FlightRecord> records, Seconds least_wait = long_wait);

}  // namespace trainsitter

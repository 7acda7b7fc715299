#pragma once

#include <optional>

#include "base/files.hpp"
#include "model/flight_record.hpp"

namespace trainsitter {

// Reads the pickle that the flight recorder writes, without executing it. Nothing if it is not one.
std::optional<FlightRecord> parse_flight_dump(std::string_view bytes);

// Its name gives its rank.
std::optional<FlightRecord> read_flight_dump(const Path& file);

// Those whose paths are `prefix` and a rank, as PyTorch names them.
std::vector<FlightRecord> read_flight_dumps_with(const Path& prefix);

// The dumps in a folder, or else in the one below it that has the newest, by rank.
std::vector<FlightRecord> read_flight_dumps(const Path& folder);

}  // namespace trainsitter

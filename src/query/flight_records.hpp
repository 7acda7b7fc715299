#pragma once

#include "base/files.hpp"
#include "model/verdict.hpp"

namespace trainsitter {

// Adds what the flight recorder's dumps in a folder say to the verdict on its logs.
void add_flight_records(Verdict& verdict, const Path& folder, std::optional<Time> last_output);

}  // namespace trainsitter

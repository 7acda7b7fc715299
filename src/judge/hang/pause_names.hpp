#pragma once

#include <span>
#include <string_view>

#include "model/snapshot.hpp"

// What a job that takes no steps is doing, by its own words: "saving", "evaluating" and so on, or nothing. A wrong
// name costs only patience.
namespace trainsitter {

std::string_view pause_named_in(std::string_view line);
std::string_view pause_named_in(std::span<const Frame> stack);

}  // namespace trainsitter

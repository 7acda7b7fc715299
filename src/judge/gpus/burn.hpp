#pragma once

#include "model/burn.hpp"

namespace trainsitter {

// Adds to the findings that the report has of heat and errors, and names the odd devices.
void judge_burn(BurnReport& report);

}  // namespace trainsitter

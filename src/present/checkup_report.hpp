#pragma once

#include "model/checkup.hpp"
#include "model/json.hpp"
#include "present/style.hpp"

namespace trainsitter {

std::string checkup_text(std::span<const MachineCheck> checks, const Style& style);
Json checkup_json(std::span<const MachineCheck> checks);

}  // namespace trainsitter

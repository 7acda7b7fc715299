#pragma once

#include "model/burn.hpp"
#include "model/json.hpp"
#include "present/style.hpp"

namespace trainsitter {

std::string burn_text(const BurnReport& report, const Style& style);
Json burn_json(const BurnReport& report);

}  // namespace trainsitter

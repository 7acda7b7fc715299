#pragma once

#include "model/run_table.hpp"
#include "model/run_view.hpp"

namespace trainsitter {

// One page that needs no other file. Several runs are overlaid.
std::string report_html(std::span<const RunView> runs, const RunTable& table = {});

}  // namespace trainsitter

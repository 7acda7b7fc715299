#pragma once

#include "model/series.hpp"

namespace trainsitter {

using Output = std::function<void(std::string_view)>;
using Rows = std::function<void(const RowListener&)>;

// Text that stays text in a spreadsheet.
std::string csv_cell(std::string_view name);

// A row for each index, whose column is called `axis`.
void write_csv(std::span<const std::string> names, const Rows& rows, std::string_view axis, const Output& out);
void write_json_lines(std::span<const std::string> names, const Rows& rows, std::string_view axis, const Output& out);

}  // namespace trainsitter

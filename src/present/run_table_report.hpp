#pragma once

#include "model/run_table.hpp"
#include "present/table.hpp"

namespace trainsitter {

// A heading and a row for each, with at most so many hyperparameters.
std::vector<Row> run_table_rows(const RunTable& table, std::size_t most_columns);

std::string run_table_text(const RunTable& table, const Style& style, std::size_t most_columns = 8);
std::string run_table_json(const RunTable& table);
std::string run_table_csv(const RunTable& table);

}  // namespace trainsitter

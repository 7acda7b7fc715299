#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "base/error.hpp"

// The kinds of value that a setting can take, read from text.
namespace trainsitter {

Result<bool> as_switch(std::string_view text);
Result<std::string> as_text(std::string_view text);
Result<std::string> as_file_name(std::string_view text);
// Also "10,000", "10_000" and "1e4".
Result<std::int64_t> as_count(std::string_view text, std::int64_t least, std::int64_t most = std::int64_t{1} << 50);
Result<double> as_number_over(std::string_view text, double bound);
Result<double> as_percent(std::string_view text);
Result<Seconds> as_positive_duration(std::string_view text);

// Splits words as a shell would, with quotes and backslashes but no expansion.
Result<std::vector<std::string>> split_arguments(std::string_view text);

}  // namespace trainsitter

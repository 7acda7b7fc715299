#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "logs/skeleton_tokens.hpp"

// Tables drawn with spaces or bars: the names on one line, and values on the lines that follow.
namespace trainsitter {

// The column names, if the line is a header with a loss among them.
std::optional<std::vector<std::string>> aligned_header(std::span<const Token> tokens);

// Names the values of a row. `rest` becomes the tokens after it, where a bar may follow.
std::optional<std::vector<OutlineField>> aligned_row(std::span<const Token>& rest, std::span<const std::string> header);

// A list of losses that ends in the step and the learning rate, and names nothing, as VITS and its many forks print.
std::optional<std::vector<OutlineField>> unnamed_row(std::span<const Token>& rest);

}  // namespace trainsitter

#pragma once

#include <span>
#include <string>
#include <vector>

#include "logs/record_outline.hpp"
#include "logs/skeleton_tokens.hpp"

namespace trainsitter {

struct LineOutline {
  std::vector<RecordOutline> records;  // Several, where records are glued together.
  bool text_after_bar = false;
  bool has_lists = false;  // "loss: [0.5, 0.4]"
};

// Pairs each value of a line with its name. `header` names the columns of an aligned table, if one has begun.
LineOutline outline_line(std::span<const Token> tokens, std::span<const std::string> header);

}  // namespace trainsitter

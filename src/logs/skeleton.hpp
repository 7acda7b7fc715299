#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "logs/value_scanner.hpp"

namespace trainsitter {

// A line's skeleton is its text with each value replaced by its ValueKind, and with padding and drawn bars reduced
// to one byte each. Training logs repeat a few skeletons, so each is understood once.
inline constexpr char skeleton_gap = '\t';  // A tab, or several spaces.
inline constexpr char skeleton_bar = '\x0e';

inline constexpr std::size_t max_values_per_line = 65536;

struct ValueSpan {
  std::uint32_t begin;
  std::uint32_t end;
  ValueKind kind;
};

struct LexedLine {
  std::string skeleton;
  std::vector<double> values;
  std::vector<ValueSpan> spans;
};

void lex_line(std::string_view line, LexedLine& result);

}  // namespace trainsitter

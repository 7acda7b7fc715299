#pragma once

#include <string>
#include <string_view>

#include "model/verdict.hpp"

namespace trainsitter {

// Colours text where the output is a terminal.
class Style {
 public:
  // Colour only on a terminal, and never with NO_COLOR.
  static Style for_descriptor(int fd);

  std::string bold(std::string_view text) const { return painted("1", text); }
  std::string dim(std::string_view text) const { return painted("2", text); }
  std::string of(Severity severity, std::string_view text) const;
  std::string of(Status status, std::string_view text) const;

 private:
  std::string painted(std::string_view code, std::string_view text) const;

  bool colour_ = false;
};

}  // namespace trainsitter

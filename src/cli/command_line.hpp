#pragma once

#include <string>
#include <variant>
#include <vector>

#include "cli/commands.hpp"

namespace trainsitter {

struct ParsedCommand {
  const Command* command = nullptr;
  std::vector<std::string> arguments;
  std::vector<std::string> added;
  SettingValues flags;
  std::optional<Path> config;
};

// Help or the version, to be printed.
struct Answer {
  std::string text;
};

// `words` is without the program's name.
Result<std::variant<ParsedCommand, Answer>> parse_command_line(std::vector<std::string> words);

}  // namespace trainsitter

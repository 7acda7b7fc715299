#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "cli/settings.hpp"

namespace trainsitter {

// The one definition of a setting: its flag `--name`, its variable TRAINSITTER_NAME, and its key in the file.
struct Option {
  enum class Scope : std::uint8_t {
    anywhere,
    judging,    // Also kept with a run, so that `check` judges it by the same rules.
    file_only,  // Kept with a run too, but it is a list of tables, which no flag could hold.
    flag_only,  // It is about one call, and would do harm if it lingered in a file.
  };

  std::string_view name;
  std::string_view value_name;  // Empty for a switch.
  std::string_view help;
  Result<> (*apply)(Settings&, std::string_view);
  Scope scope = Scope::anywhere;
  char letter = '\0';
  bool repeats = false;  // Its values are then joined by spaces.

  bool is_switch() const { return value_name.empty(); }
};

std::span<const Option> all_options();
const Option* find_option(std::string_view name);

Result<Settings> settings_from(const SettingValues& values);
SettingValues judging_values(const SettingValues& values);

}  // namespace trainsitter

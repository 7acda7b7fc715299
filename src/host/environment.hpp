#pragma once

#include <optional>
#include <string>

#include "base/files.hpp"
#include "host/process.hpp"

namespace trainsitter {

// As they were when the process started.
std::string variables_of(pid_t pid, const Path& root = "/");
std::optional<std::string> variable_in(std::string_view variables, std::string_view name);
inline std::optional<std::string> variable_of(pid_t pid, std::string_view name) {
  return variable_in(variables_of(pid), name);
}
std::optional<std::string> own_variable(std::string_view name);

// Where we keep what concerns all of a user's runs. Empty if there is no home.
Path user_state_folder();

}  // namespace trainsitter

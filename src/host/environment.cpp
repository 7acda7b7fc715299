#include "host/environment.hpp"

#include "base/text.hpp"

namespace trainsitter {

std::string variables_of(pid_t pid, const Path& root) {
  return read_file(root / proc_path(pid, "environ").relative_path()).value_or("");
}

std::optional<std::string> variable_in(std::string_view variables, std::string_view name) {
  for (const std::string_view entry : split(variables, '\0')) {
    if (entry.starts_with(name) && entry.substr(name.size()).starts_with('='))
      return std::string{entry.substr(name.size() + 1)};
  }
  return std::nullopt;
}

std::optional<std::string> own_variable(std::string_view name) {
  const char* const value = std::getenv(std::string{name}.c_str());
  return value != nullptr ? std::optional<std::string>{value} : std::nullopt;
}

Path user_state_folder() {
  const Path named = own_variable("XDG_STATE_HOME").value_or("");
  const Path home = own_variable("HOME").value_or("");
  if (named.is_absolute()) return named / "trainsitter";
  return home.is_absolute() ? home / ".local/state/trainsitter" : "";
}

}  // namespace trainsitter

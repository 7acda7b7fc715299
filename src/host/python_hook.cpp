#include "host/python_hook.hpp"

#include "hook_sources.hpp"
#include "host/environment.hpp"

namespace trainsitter {

VariableChanges install_python_hook(const Path& folder) {
  std::error_code ignored;
  const Path dump = std::filesystem::absolute(stack_dump_in(folder), ignored);
  const Path hook = dump.parent_path();
  std::filesystem::create_directories(hook / "trainsitter_probe", ignored);
  if (hook.native().contains(':') || !replace_file(dump, "")) return {};
  // Nothing reads them yet, so they need not appear whole.
  for (const auto& [name, source] : hook_sources) {
    const auto file = open_file(hook / name, O_WRONLY | O_CREAT | O_TRUNC);
    if (!file || ::write(file->get(), source.data(), source.size()) != std::ssize(source)) return {};
  }
  const std::string before = own_variable("PYTHONPATH").value_or("");
  return {{"PYTHONPATH", before.empty() ? hook.native() : hook.native() + ":" + before}};
}

}  // namespace trainsitter

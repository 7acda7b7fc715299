#include "model/stack_samples.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace trainsitter {

bool is_library_file(std::string_view file) {
  const bool is_generated = file.starts_with('<') && !file.starts_with("<ipython");
  return is_generated || contains_any(file, {"/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3",
                                             "/torchinductor_", "/hook/trainsitter_probe/", "/hook/sitecustomize.py"});
}

bool is_plumbing(const Frame& frame) {
  const std::string_view name = bare_name(frame.function);
  const bool is_private = name.starts_with('_') && (!name.ends_with("__") || name == "__call__");
  return is_library_file(frame.file) && (is_private || contains_any(name, {"wrap", "inner", "decorate"}));
}

std::string_view bare_name(std::string_view function) { return function.substr(function.rfind('.') + 1); }

std::string describe(const Frame& frame) {
  return fmt::format("{}:{} in {}", frame.file.substr(frame.file.rfind('/') + 1), frame.line, frame.function);
}

}  // namespace trainsitter

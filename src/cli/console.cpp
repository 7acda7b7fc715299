#include "cli/console.hpp"

#include "base/files.hpp"
#include "base/secrets.hpp"
#include "present/verdict_text.hpp"

namespace trainsitter {

void print(std::string_view text) { write_or_drop(STDOUT_FILENO, text); }

Result<> write_output(const Path& path,
                      const std::function<void(const std::function<void(std::string_view)>&)>& produce) {
  const auto write = [&](int fd) {
    Result<> outcome;
    produce([&](std::string_view bytes) {
      if (outcome) outcome = write_all(fd, bytes);
    });
    return outcome;
  };
  // A device, a pipe or a link is written to, and not replaced.
  struct stat status{};
  if (path != "-" && (::lstat(path.c_str(), &status) != 0 || S_ISREG(status.st_mode)))
    return replace_file_through(path, write);
  const auto fd = path == "-" ? Result<Fd>{Fd{::dup(STDOUT_FILENO)}} : open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
  if (!fd) return std::unexpected(fd.error());
  if (const auto written = write(fd->get()); !written)
    return fail_system("write", path == "-" ? "the output" : path.native(), written.error().number);
  return {};
}

void print_remark(std::string_view text) {
  write_or_drop(STDERR_FILENO, as_remark(printable(mask_secrets(text), 2000), Style::for_descriptor(STDERR_FILENO)));
}

}  // namespace trainsitter

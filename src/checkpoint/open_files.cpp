#include "checkpoint/open_files.hpp"

#include "base/files.hpp"
#include "base/text.hpp"

namespace trainsitter {

std::map<std::string, int> files_open_for_writing() {
  std::map<std::string, int> paths;
  for (const auto& process : list_folder_or_nothing("/proc")) {
    const auto pid = parse_integer<int>(process.path().filename().native());
    if (!pid || pid == ::getpid()) continue;
    for (const auto& descriptor : list_folder_or_nothing(process.path() / "fd")) {
      // The link's own permissions show how the file was opened.
      struct stat link{};
      if (::lstat(descriptor.path().c_str(), &link) != 0 || (link.st_mode & S_IWUSR) == 0) continue;
      std::string target = link_target(descriptor.path());
      if (target.starts_with('/')) paths.emplace(std::move(target), *pid);
    }
  }
  return paths;
}

}  // namespace trainsitter

#include "checkpoint/open_files.hpp"

#include "base/files.hpp"
#include "base/text.hpp"

namespace trainsitter {

std::vector<std::string> files_written_by(int pid) {
  std::vector<std::string> paths;
  for (const auto& descriptor : list_folder_or_nothing(fmt::format("/proc/{}/fd", pid))) {
    // The link's own permissions show how the file was opened.
    struct stat link{};
    if (::lstat(descriptor.path().c_str(), &link) != 0 || (link.st_mode & S_IWUSR) == 0) continue;
    std::string target = link_target(descriptor.path());
    if (target.starts_with('/')) paths.push_back(std::move(target));
  }
  return paths;
}

std::map<std::string, int> files_open_for_writing() {
  std::map<std::string, int> paths;
  for (const auto& process : list_folder_or_nothing("/proc")) {
    const auto pid = parse_integer<int>(process.path().filename().native());
    if (!pid || pid == ::getpid()) continue;
    for (std::string& path : files_written_by(*pid)) paths.emplace(std::move(path), *pid);
  }
  return paths;
}

}  // namespace trainsitter

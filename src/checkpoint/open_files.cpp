#include "checkpoint/open_files.hpp"

#include <dirent.h>

#include <array>
#include <climits>
#include <memory>

#include "base/files.hpp"
#include "base/text.hpp"

namespace trainsitter {

std::vector<std::string> files_written_by(int pid) {
  std::vector<std::string> paths;
  const std::string folder = fmt::format("/proc/{}/fd", pid);
  const std::unique_ptr<DIR, int (*)(DIR*)> listing{::opendir(folder.c_str()), ::closedir};
  std::array<char, PATH_MAX> target;
  while (const dirent* const entry = listing ? ::readdir(listing.get()) : nullptr) {
    const ssize_t size = ::readlinkat(::dirfd(listing.get()), entry->d_name, target.data(), target.size());
    if (size <= 0 || target[0] != '/') continue;
    // The link's own permissions show how the file was opened.
    struct stat link{};
    if (::fstatat(::dirfd(listing.get()), entry->d_name, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
        (link.st_mode & S_IWUSR) != 0)
      paths.emplace_back(target.data(), size);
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

#include "checkpoint/set_aside.hpp"

namespace trainsitter {
namespace {

Result<Path> move_into(const Path& folder, const Path& part) {
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  // The ending hides it from a search through subfolders for "*.pt".
  Path target;
  int number = 0;
  do {
    target = folder / fmt::format("{}.{}", part.filename().native(), ++number);
  } while (std::filesystem::exists(std::filesystem::symlink_status(target, ignored)));
  if (::rename(part.c_str(), target.c_str()) == 0) return target;
  auto failure = fail_system("move aside", part.native());
  ::rmdir(folder.c_str());
  if (folder.parent_path().extension() == ".trainsitter") ::rmdir(folder.parent_path().c_str());
  return failure;
}

}  // namespace

std::vector<Path> storage_for(const Path& series_folder, const Path& run_folder) {
  const Path real = real_path(series_folder);
  std::vector<Path> places;
  if (!run_folder.empty()) places.push_back(run_folder);
  places.push_back(real.parent_path() / fmt::format(".{}.trainsitter", real.filename().native()));
  return places;
}

Result<Path> set_aside(const Checkpoint& checkpoint, const Path& run_folder) {
  std::vector<Path> places = storage_for(checkpoint.folder(), run_folder);
  // Nothing can be moved out of a folder that is a file system of its own.
  places.push_back(checkpoint.folder());
  const std::vector<Path> parts = checkpoint.parts();
  Result<Path> moved;
  for (const Path& place : places) {
    moved = move_into(place / ".set-aside", parts[0]);
    if (!moved) continue;
    for (const Path& companion : std::span{parts}.subspan(1)) {
      if (auto also = move_into(place / ".set-aside", companion); !also && is_present(companion)) return also;
    }
    break;
  }
  return moved;
}

}  // namespace trainsitter

#include "checkpoint/checkpoint.hpp"

#include <dirent.h>

#include <memory>

#include "base/text.hpp"
#include "base/window.hpp"
#include "checkpoint/file_names.hpp"

namespace trainsitter {
namespace {

constexpr int most_levels = 8;
constexpr std::size_t most_files = 200'000;

void list_files(Checkpoint& checkpoint, const std::string& path, const std::string& name, int depth) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0) {
    if (errno != ENOENT)
      checkpoint.listing_fault = {Flaw::unreadable, printable(fail_system("read", path).error().message)};
    return;
  }
  const bool is_link = S_ISLNK(status.st_mode);
  if (is_link && ::stat(path.c_str(), &status) != 0) return checkpoint.files.push_back({.name = name, .is_link = true});
  const Time modified = modified_time(status);
  if (S_ISREG(status.st_mode)) {
    checkpoint.files.push_back({name, static_cast<std::uint64_t>(status.st_size), modified, status.st_ino, is_link});
    checkpoint.changed = std::max(checkpoint.changed, modified);
  }
  if (!S_ISDIR(status.st_mode) || (depth > 0 && is_link)) return;
  const auto entries = entries_of(path);
  // The job may be deleting it.
  if (!entries && entries.error().number == ENOENT) return;
  if (!entries || depth > most_levels || checkpoint.files.size() > most_files) {
    checkpoint.listing_fault = {
        Flaw::unreadable, entries ? "it has too many files or levels to check" : printable(entries.error().message)};
    return;
  }
  checkpoint.touched = std::max(checkpoint.touched, modified);
  if (entries->empty()) checkpoint.changed = std::max(checkpoint.changed, modified);
  for (const FolderEntry& entry : *entries)
    list_files(checkpoint, path + "/" + entry.name, (depth == 0 ? "" : name + "/") + entry.name, depth + 1);
}

}  // namespace

Result<std::vector<FolderEntry>> entries_of(const std::string& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing{::opendir(folder.c_str()), ::closedir};
  if (!listing) return fail_system("list", folder);
  std::vector<FolderEntry> entries;
  for (errno = 0; const dirent* const entry = ::readdir(listing.get()); errno = 0) {
    if (is_one_of(entry->d_name, {".", ".."})) continue;
    FolderEntry found{entry->d_name, entry->d_type == DT_DIR, entry->d_type == DT_LNK};
    if (struct stat status{}; found.is_link || entry->d_type == DT_UNKNOWN) {
      const int at = ::dirfd(listing.get());
      found.is_link = ::fstatat(at, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(status.st_mode);
      found.is_folder = ::fstatat(at, entry->d_name, &status, 0) == 0 && S_ISDIR(status.st_mode);
    }
    entries.push_back(std::move(found));
  }
  if (errno != 0) return fail_system("list", folder);
  std::ranges::sort(entries, {}, &FolderEntry::name);
  return entries;
}

Path Checkpoint::folder() const {
  const std::size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, std::max<std::size_t>(slash, 1));
}

std::vector<Path> Checkpoint::parts() const {
  std::vector<Path> all{path};
  for (const std::string& companion : companions) all.push_back(folder() / companion);
  return all;
}

std::uint64_t Checkpoint::bytes() const {
  std::uint64_t sum = 0;
  for (const CheckpointFile& file : files) sum += file.size;
  return sum;
}

bool Checkpoint::has_file(std::string_view name_within) const {
  return contains(files, name_within, &CheckpointFile::name);
}

std::vector<const Convention*> Checkpoint::conventions() const {
  std::vector<std::string_view> names;
  for (const CheckpointFile& file : is_folder ? files : std::span<const CheckpointFile>{}) names.push_back(file.name);
  return conventions_of(filename(), names);
}

Checkpoint relisted(const Checkpoint& checkpoint) {
  Checkpoint fresh{checkpoint.path, checkpoint.companions, checkpoint.name, checkpoint.is_folder, checkpoint.is_link};
  list_files(fresh, fresh.path, std::string{fresh.filename()}, 0);
  for (const std::string& companion : fresh.companions) list_files(fresh, fresh.folder() / companion, companion, 0);
  fresh.files.shrink_to_fit();
  std::vector<Time> times;
  for (const CheckpointFile& file : fresh.files) {
    if (!file.is_link && (is_state_file(file.last_part()) || file.name.ends_with(".distcp")))
      times.push_back(file.modified);
  }
  fresh.touched = std::max(fresh.touched, fresh.changed);
  fresh.written = times.empty() ? fresh.changed : median(times);
  return fresh;
}

}  // namespace trainsitter

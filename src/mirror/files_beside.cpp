#include "mirror/files_beside.hpp"

#include <re2/re2.h>

#include <set>

#include "base/text.hpp"
#include "checkpoint/file_names.hpp"
#include "checkpoint/open_files.hpp"
#include "checkpoint/trackers.hpp"

namespace trainsitter {
namespace {

std::vector<FolderEntry> visible_files_in(const Path& folder) {
  auto entries = entries_of(folder).value_or(std::vector<FolderEntry>{});
  std::erase_if(entries, [](const auto& one) { return one.is_folder || one.is_link || one.name.starts_with('.'); });
  return entries;
}

}  // namespace

std::vector<std::string> sidecars_of(const Checkpoint& checkpoint) {
  std::vector<std::string> names;
  if (!checkpoint.name || checkpoint.is_folder) return names;
  const RE2 has_step{fmt::format(R"((^|\D)0*{}(\D|$))", checkpoint.name->step), RE2::Latin1};
  for (const FolderEntry& entry : visible_files_in(checkpoint.folder())) {
    if (is_state_file(entry.name) || checkpoint.has_file(entry.name) || !RE2::PartialMatch(entry.name, has_step))
      continue;
    const auto status = file_status(checkpoint.folder() / entry.name);
    if (status && status->st_size < 1 << 24 && abs(modified_time(*status) - checkpoint.written) < Seconds{60} &&
        !is_one_of(Path{entry.name}.extension().native(), {".log", ".out", ".err"}))
      names.push_back(entry.name);
  }
  return names;
}

std::vector<Marker> markers_of(const Checkpoint& checkpoint) {
  if (const auto state = tracker_of(checkpoint)) return {{state->path.filename(), tracker_text(*state, checkpoint)}};
  std::vector<Marker> markers;
  for (const FolderEntry& entry : entries_of(checkpoint.folder()).value_or(std::vector<FolderEntry>{})) {
    if (!names_last(entry.name) || (!entry.is_link && (entry.is_folder || is_state_file(entry.name)))) continue;
    const Path path = checkpoint.folder() / entry.name;
    const std::string text = entry.is_link ? std::string{link_target(path)} : read_file(path, 4096).value_or("");
    const std::string_view named = trim(text);
    if (named.substr(named.rfind('/') + 1) == checkpoint.filename())
      markers.push_back({entry.name, std::string{entry.is_link ? checkpoint.filename() : named}, entry.is_link});
  }
  return markers;
}

std::vector<std::string> loose_files_in(const Path& folder, const CheckpointIndex& index, Time since) {
  std::set<Path> parts;
  for (const CheckpointPlace place : index.places(Standing::foreign)) {
    for (const Path& part : index.at(place).parts()) parts.insert(real_path(part));
  }
  // Our own output may be going into one.
  const auto open = files_open_for_writing();
  std::vector<std::string> names;
  for (const FolderEntry& entry : visible_files_in(folder)) {
    const Path path = folder / entry.name;
    const auto status = file_status(path);
    if (constexpr std::size_t most = 256; status && S_ISREG(status->st_mode) && modified_time(*status) >= since &&
                                          !parts.contains(path) && !open.contains(path) && names.size() < most)
      names.push_back(entry.name);
  }
  return names;
}

}  // namespace trainsitter

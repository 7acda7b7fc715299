#include "checkpoint/save_places.hpp"

#include <deque>

#include "base/text.hpp"
#include "checkpoint/discovery.hpp"
#include "checkpoint/file_names.hpp"

namespace trainsitter {

Path checkpoint_around(const Path& saved, const Path& home) {
  Path found = saved;
  Path folder = saved.parent_path();
  for (int level = 0; level < 3 && !is_within(home, folder); ++level, folder = folder.parent_path()) {
    const bool is_numbered = parse_checkpoint_name(folder.filename().native(), true).has_value();
    if ((is_numbered || level == 0) && is_folder(folder) && is_one_checkpoint(folder)) found = folder;
  }
  return found;
}

std::set<std::string> find_fresh_state_files(const std::set<std::string>& folders, const Path& left_out, Time since) {
  // A folder of data is large, and not worth listing.
  constexpr off_t largest_listing = 1 << 17;
  constexpr std::size_t most_found = 16;
  std::set<std::string> found;
  std::deque<std::string> waiting{folders.begin(), folders.end()};
  for (int budget = 400; budget > 0 && !waiting.empty() && found.size() < most_found; --budget, waiting.pop_front()) {
    const std::string& folder = waiting.front();
    const auto status = file_status(folder);
    if (!status || !S_ISDIR(status->st_mode) || status->st_size > largest_listing) continue;
    const auto entries = entries_of(folder).value_or(std::vector<FolderEntry>{});
    if (contains(entries, "pyvenv.cfg", &FolderEntry::name) || contains(entries, "conda-meta", &FolderEntry::name))
      continue;
    for (const FolderEntry& entry : entries) {
      const std::string path = folder + "/" + entry.name;
      if (entry.name.starts_with('.') || is_one_of(entry.name, {"__pycache__", "data", "datasets", "wandb", "hook"}) ||
          (entry.is_link && !names_checkpoint(entry.name)) || path == left_out.native())
        continue;
      if (entry.is_folder) waiting.push_back(path);
      const bool is_state = is_state_file(entry.name) || entry.name == "_CHECKPOINT_METADATA";
      const bool says_so = names_checkpoint(entry.name) ||
                           parse_checkpoint_name(entry.name, false).value_or(CheckpointName{}).says_what_it_is;
      if (entry.is_folder || !is_state || !says_so || found.size() >= most_found) continue;
      if (const auto file = file_status(path); file && modified_time(*file) >= since) found.insert(path);
    }
  }
  return found;
}

}  // namespace trainsitter

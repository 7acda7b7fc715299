#include "checkpoint/trackers.hpp"

#include "base/text.hpp"
#include "checkpoint/file_names.hpp"

namespace trainsitter {

std::optional<TrackerState> tracker_of(const Checkpoint& checkpoint) {
  for (const Convention& row : all_conventions()) {
    if (row.tracker.file.empty() || !checkpoint.name || !matches(row.names, checkpoint.filename())) continue;
    const Path path = checkpoint.folder() / row.tracker.file;
    const std::string text{trim(read_file(path, 256).value_or(""))};
    if (row.tracker.holds_name && !matches(row.names, text)) continue;
    const auto step = parse_integer(row.tracker.holds_name ? text.substr(text.find_first_of("0123456789")) : text);
    if (step) return TrackerState{row.tracker, path, *step};
  }
  return std::nullopt;
}

std::string tracker_text(const TrackerState& state, const Checkpoint& checkpoint) {
  return state.tracker.holds_name ? std::string{checkpoint.filename()} : std::to_string(checkpoint.name->step);
}

Result<> point_tracker_at(const TrackerState& state, const Checkpoint& checkpoint) {
  return replace_file(state.path, tracker_text(state, checkpoint));
}

Result<> repoint_markers(const Checkpoint& from, const Checkpoint& to) {
  for (const FolderEntry& entry : entries_of(from.folder()).value_or(std::vector<FolderEntry>{})) {
    if (!names_last(entry.name) || (!entry.is_link && (entry.is_folder || is_state_file(entry.name)))) continue;
    const Path path = from.folder() / entry.name;
    std::string text = entry.is_link ? std::string{link_target(path)} : read_file(path, 4096).value_or("");
    const std::string_view named = trim(text);
    if (named.substr(named.rfind('/') + 1) != from.filename()) continue;
    text.replace(text.rfind(from.filename()), from.filename().size(), to.filename());
    if (!entry.is_link) {
      if (auto replaced = replace_file(path, text); !replaced) return replaced;
    } else if (const Path draft = from.folder() / ".trainsitter-link";
               ::symlink(text.c_str(), draft.c_str()) != 0 || ::rename(draft.c_str(), path.c_str()) != 0) {
      return fail_system("repoint", path.native());
    }
  }
  return {};
}

}  // namespace trainsitter

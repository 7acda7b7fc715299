#include "checkpoint/trackers.hpp"

#include "base/text.hpp"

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

Result<> point_tracker_at(const TrackerState& state, const Checkpoint& checkpoint) {
  return replace_file(state.path, state.tracker.holds_name ? std::string{checkpoint.filename()}
                                                           : std::to_string(checkpoint.name->step));
}

}  // namespace trainsitter

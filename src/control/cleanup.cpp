#include "control/cleanup.hpp"

#include <thread>

#include "base/contains.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "host/priority.hpp"

namespace trainsitter {

std::vector<Note> clean_up(CheckpointIndex& index, const PruneRequest& request, const Inspection& inspection) {
  const Fd lock = lock_checkpoints(index.path());
  if (!index.scan()) return {};
  const PruneResult result = prune(index, request, inspection);
  std::vector<Note> notes;
  for (const auto& [checkpoint, keep, reason, deleted] : result.decisions) {
    if (deleted)
      notes.push_back({"delete", fmt::format("deleted {} ({}): {}", printable(checkpoint.path),
                                             format_bytes(checkpoint.bytes), reason)});
  }
  for (const std::string& trouble : result.troubles) notes.push_back({"trouble", trouble});
  return notes;
}

void BackgroundCleanup::start(CheckpointIndex index, const PruneRequest& request) {
  std::packaged_task<std::vector<Note>()> task{[index = std::move(index), request]() mutable {
    work_in_the_background();
    return clean_up(index, request, {});
  }};
  notes_ = task.get_future();
  std::thread{std::move(task)}.detach();
}

std::vector<Note> BackgroundCleanup::take_notes(Seconds patience) {
  if (!is_busy() || notes_.wait_for(patience) != std::future_status::ready) return {};
  std::vector<Note> notes = notes_.get();
  const std::vector<std::string> told = std::exchange(troubles_, {});
  std::erase_if(notes, [&](const Note& note) {
    if (note.action != "trouble") return false;
    troubles_.push_back(note.message);
    return contains(told, note.message);
  });
  return notes;
}

}  // namespace trainsitter

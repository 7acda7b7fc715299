#include "checkpoint/spare_keeper.hpp"

#include "base/text.hpp"
#include "checkpoint/choice.hpp"
#include "checkpoint/file_names.hpp"

namespace trainsitter {

std::optional<Checkpoint> whole_save(const CheckpointIndex& index, CheckpointPlace place) {
  Checkpoint save = index.at(place);
  if (save.name || save.is_folder) return save;
  for (const CheckpointPlace other : index.places()) {
    const Checkpoint& part = index.at(other);
    if (other == place || part.name || part.is_folder || part.folder() != save.folder() ||
        names_by_product(part.filename()) || abs(part.written - save.written) > Seconds{60})
      continue;
    if (!index.report(other).good) return std::nullopt;
    for (const CheckpointFile& file : part.files) {
      save.companions.push_back(file.name);
      save.files.push_back(file);
    }
  }
  return save;
}

std::optional<CheckpointReport> examine_spare(const Spare& spare, const Inspection& inspection) {
  CheckpointIndex index{spare.folder, {}};
  index.note_writer_has_ended(true);
  const auto place = index.scan() ? choose_checkpoint(index, inspection) : std::nullopt;
  if (!place) return std::nullopt;
  CheckpointReport report = index.report(*place);
  report.path = spare.path();
  return report;
}

SpareKeeper::SpareKeeper(Path run_folder, std::optional<Spare> earlier)
    : run_folder_{std::move(run_folder)}, spare_{std::move(earlier)} {
  if (spare_) report_ = examine_spare(*spare_, {.depth = Depth::structure});
  if (!report_) spare_.reset();
}

void SpareKeeper::drop() {
  if (spare_) remove_spare(*spare_);
  spare_.reset();
  report_.reset();
}

// A save with its step in its name is not written to again. Of one without, that shows only at the second save.
bool SpareKeeper::is_replaced_whole(const Checkpoint& checkpoint) const {
  const auto is_new = [&](const CheckpointFile& file) {
    return !contains(last_tried_->files, file.inode, &CheckpointFile::inode);
  };
  return (checkpoint.name && !checkpoint.name->is_bare) ||
         (last_tried_ && last_tried_->path == checkpoint.path && std::ranges::all_of(checkpoint.files, is_new));
}

std::optional<std::string> SpareKeeper::tend(const Situation& situation) {
  if (spare_ && !is_present(spare_->path())) {
    drop();
    last_tried_.reset();
  }
  if (!situation.chosen) return std::nullopt;
  const auto whole = whole_save(situation.index, *situation.chosen);
  if (!whole) return std::nullopt;
  const Checkpoint& checkpoint = *whole;
  CheckpointReport newest = situation.index.report(*situation.chosen);
  const auto lacks_one = [&](std::string_view why) -> std::optional<std::string> {
    if (std::exchange(has_told_, true)) return std::nullopt;
    return printable(fmt::format("{} is the only checkpoint known to be good, and has no spare: {}", newest.path, why),
                     1000);
  };
  const bool is_outdated = !report_ || report_->written < newest.written;
  if (!newest.good || (report_ && (situation.is_pinned || report_->written > newest.written))) return std::nullopt;
  const bool has_older = std::ranges::any_of(situation.current, [&](const CheckpointReport& other) {
    return other.good && other.written < newest.written - CheckpointIndex::settle_time &&
           (!other.stored_step || other.stored_step != newest.stored_step);
  });
  // The job's next save needs the room more.
  const bool is_tight = situation.room / 2 < checkpoint.bytes();
  if (has_older || is_tight) {
    drop();
    return has_older ? std::nullopt : lacks_one("the disk has too little room");
  }
  const bool may_be_partial = report_ && checkpoint.is_folder && !newest.is_surely_whole;
  if (!is_outdated || may_be_partial || (last_tried_ && last_tried_->files == checkpoint.files)) return std::nullopt;

  const auto made = make_spare(checkpoint, {run_folder_, is_replaced_whole(checkpoint),
                                            situation.room / 4 > checkpoint.bytes(), situation.goes_on});
  if (!situation.goes_on() && !made) return std::nullopt;
  last_tried_ = checkpoint;
  if (!made) return report_ ? std::nullopt : lacks_one(made.error().message);
  drop();
  spare_ = *made;
  newest.path = made->path();
  report_ = std::move(newest);
  return std::nullopt;
}

}  // namespace trainsitter

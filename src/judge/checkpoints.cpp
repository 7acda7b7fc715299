#include "judge/checkpoints.hpp"

#include <cmath>

#include "base/files.hpp"
#include "base/units.hpp"
#include "base/window.hpp"

namespace trainsitter {

namespace {

// In the unit that the checkpoint's name counts.
std::optional<double> measured_like(const CheckpointReport& checkpoint, const std::optional<Position>& position) {
  if (!position) return std::nullopt;
  if (checkpoint.counts_epochs) return position->epoch;
  return position->is_step ? std::optional{static_cast<double>(position->index)} : std::nullopt;
}

}  // namespace

void CheckpointDetector::judge(const CheckpointSurvey& survey, const Situation& situation) {
  const std::set<std::string> before = std::exchange(numbered_, {});
  present_.clear();
  for (const CheckpointReport& checkpoint : survey.current) {
    present_.insert(checkpoint.path);
    if (!checkpoint.step) continue;
    numbered_.insert(checkpoint.path);
    saves_[*checkpoint.step] = checkpoint.written;
  }
  const auto vanished = [&](const std::string& path) {
    return !present_.contains(path) && !bad_.contains(path) && !path.contains("tmp");
  };
  rotates_ |= !situation.pruned_to && std::ranges::any_of(before, vanished);
  if (!survey.current.empty() && survey.current.back().step)
    saves_.erase(saves_.upper_bound(*survey.current.back().step), saves_.end());
  constexpr std::size_t remembered = 4;
  while (saves_.size() > remembered) saves_.erase(saves_.begin());

  judge_states(survey, situation.spare);
  if (survey.current.empty()) return;
  judge_lateness(survey, situation);
  if (situation.disk) judge_space(survey, situation);
}

void CheckpointDetector::judge_states(const CheckpointSurvey& survey, const CheckpointReport* spare) {
  const CheckpointReport* const good = survey.newest_good() != nullptr ? survey.newest_good() : spare;
  std::set<std::string> still_bad;
  for (const CheckpointReport& checkpoint : survey.current) {
    if (!checkpoint.is_bad()) continue;
    still_bad.insert(checkpoint.path);
    const auto [entry, is_new] = bad_.try_emplace(checkpoint.path, book_);
    if (!is_new) continue;
    entry->second.raise(
        {.kind = FindingKind::checkpoint,
         .severity = good != nullptr ? Severity::warning : Severity::critical,
         .step = checkpoint.counts_epochs ? std::nullopt : checkpoint.step,
         .message = fmt::format("{} is {}.", printable(checkpoint.path), name_of(checkpoint.state)),
         .evidence = checkpoint.reason,
         .advice =
             good != nullptr
                 ? fmt::format("Do not resume from it. The newest good one is {}.", printable(good->path))
                 : fmt::format("Do not resume from it. There is no good one yet, so check {}.",
                               checkpoint.has_nan ? "where the NaN comes from" : "the disk and the saving code")});
  }
  for (auto& [path, incident] : bad_) {
    if (still_bad.contains(path)) continue;
    const bool is_there = present_.contains(path);
    incident.clear(printable(path) + (is_there ? " has been written to since" : " is gone"),
                   is_there ? Severity::info : Severity::warning);
  }
  std::erase_if(bad_, [](const auto& entry) { return !entry.second.is_open(); });
}

// Only for saves at a steady stride: a job that saves when its loss improves owes none.
std::optional<std::int64_t> CheckpointDetector::stride() const {
  if (saves_.size() < 2) return std::nullopt;
  const std::int64_t stride = std::next(saves_.begin())->first - saves_.begin()->first;
  const auto uneven =
      std::ranges::adjacent_find(saves_, [&](const auto& a, const auto& b) { return b.first - a.first != stride; });
  const bool steady = uneven == saves_.end() && (saves_.size() > 2 || saves_.begin()->first % stride == 0);
  return steady ? std::optional{stride} : std::nullopt;
}

std::optional<Seconds> CheckpointDetector::interval() const {
  std::vector<Seconds> gaps;
  for (auto save = saves_.begin(); save != saves_.end() && std::next(save) != saves_.end(); ++save)
    gaps.push_back(std::next(save)->second - save->second);
  return gaps.empty() || median(gaps) <= Seconds{0} ? std::nullopt : std::optional{median(gaps)};
}

void CheckpointDetector::judge_lateness(const CheckpointSurvey& survey, const Situation& situation) {
  const CheckpointReport& last = survey.current.back();
  const auto& position = situation.progress.position;
  const auto every = stride();
  const auto reached = measured_like(last, position);
  // "model_3.pt" may count epochs without saying so.
  const bool same_unit = last.counts_epochs || every > 1;
  const auto is_past = [&](std::optional<double> place, double strides) {
    return place >
           static_cast<double>(*last.step + (last.counts_epochs ? 1 : 0)) + strides * static_cast<double>(*every);
  };
  // A job that keeps only its best saves at a steady stride for as long as it improves.
  const auto best = measured_like(last, situation.progress.best_validation);
  const bool late = every && last.step && same_unit && !last.being_written && is_past(reached, 2) &&
                    (!best || is_past(best, 0.5)) && !Path{last.path}.filename().native().contains("best");
  if (!late) {
    late_since_.reset();
    if (overdue_.is_open()) {
      overdue_.clear(last.path == overdue_after_ ? "none is due any more" : printable(last.path) + " was written",
                     Severity::info);
    }
    return;
  }
  // The steps are known sooner than the folder is looked at.
  if (!late_since_) late_since_ = survey.time;
  if (situation.live && survey.time - *late_since_ < Seconds{3}) return;
  overdue_after_ = last.path;
  const char* const unit = last.counts_epochs ? "epoch" : "step";
  overdue_.raise(
      {.kind = FindingKind::checkpoint,
       .severity = Severity::warning,
       .step = position->step(),
       .message = "A checkpoint is overdue.",
       .evidence = fmt::format("the last is of {} {}, they came every {}, and the run is at {}", unit,
                               with_commas(*last.step), counted(*every, unit), describe(*position)),
       .advice = "Look for a failed save in the job's output. A crash now would lose all since the last one."});
}

std::optional<double> CheckpointDetector::saves_to_come(const Progress& progress, bool counts_epochs) const {
  const auto every = stride();
  if (every > 1 && !counts_epochs && progress.position && progress.position->is_step && progress.position->remaining) {
    return std::ceil(*progress.position->remaining / static_cast<double>(*every));
  }
  const auto gap = interval();
  return gap && progress.eta ? std::optional{std::floor(*progress.eta / *gap)} : std::nullopt;
}

void CheckpointDetector::judge_space(const CheckpointSurvey& survey, const Situation& situation) {
  const CheckpointReport* const model = survey.newest_good();
  if (model == nullptr || survey.current.back().being_written) return;
  const DiskSpace& disk = *situation.disk;
  const auto fit_in = [](std::uint64_t room, std::uint64_t each) {
    return std::floor(static_cast<double>(room) / static_cast<double>(std::max<std::uint64_t>(each, 1)));
  };
  const double by_inodes = disk.available_inodes ? fit_in(*disk.available_inodes, model->files + 1) : INFINITY;
  const double room_for = std::min(fit_in(disk.room(), model->bytes), by_inodes);
  const bool inodes_run_out = by_inodes < fit_in(disk.room(), model->bytes);

  double needed = std::max(1.0, rotates_ ? 1 : saves_to_come(situation.progress, model->counts_epochs).value_or(1));
  if (situation.pruned_to)
    needed = std::clamp(static_cast<double>(*situation.pruned_to + 1 - std::ssize(survey.current)), 1.0, needed);
  if (situation.progress.finished || room_for >= needed) {
    if (space_.is_open())
      space_.clear(room_for >= needed ? "there is room again" : "no more checkpoints are due", Severity::info);
    return;
  }
  const char* const what =
      inodes_run_out ? "The disk's inodes" : (disk.quota_left == disk.room() ? "The quota" : "The disk's space");
  space_.raise(
      {.kind = FindingKind::disk,
       .severity = room_for < 1 ? Severity::critical : Severity::warning,
       .message = room_for < 1 ? "The next checkpoint will not fit."
                               : fmt::format("{} will run out before the run ends, if all checkpoints are kept.", what),
       .evidence = inodes_run_out ? fmt::format("{} left; a checkpoint has {}, and {:.0f} more are due",
                                                counted(static_cast<std::int64_t>(*disk.available_inodes), "inode"),
                                                counted(static_cast<std::int64_t>(model->files), "file"), needed)
                                  : fmt::format("{} left; a checkpoint takes {}, and {:.0f} more are due",
                                                format_bytes(disk.room()), format_bytes(model->bytes), needed),
       .advice = situation.pruned_to ? "Lower --keep, or free other space."
                                     : fmt::format("Free some with `trainsitter ckpt prune {}`, or use --auto-cleanup.",
                                                   printable(shell_quoted(survey.folder)))});
}

}  // namespace trainsitter

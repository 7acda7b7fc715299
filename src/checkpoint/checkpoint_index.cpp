#include "checkpoint/checkpoint_index.hpp"

#include <thread>

#include "base/text.hpp"
#include "base/units.hpp"
#include "checkpoint/layout_check.hpp"
#include "checkpoint/open_files.hpp"
#include "checkpoint/siblings.hpp"

namespace trainsitter {
namespace {

// A writer on another machine cannot be seen, and may pause between files.
constexpr Seconds longest_pause_in_a_save{15};
// It may pause for longer if the job is known to have taken no step since.
constexpr Seconds longest_pause_without_steps{300};

std::shared_ptr<const Examination> examine(const Checkpoint& checkpoint, const Inspection& inspection) {
  auto examination = std::make_shared<Examination>(inspection.depth);
  examination->outcome = check_layout(checkpoint, inspection, examination->facts);
  return examination;
}

std::string why_sound(const Examination& examination) {
  const Facts& facts = examination.facts;
  if (facts.unchecked) return *facts.unchecked;
  if (!facts.verified) return "it is complete, and its format allows no check of its contents";
  if (examination.depth == Depth::structure) return "its structure is sound; its contents were not read";
  if (!facts.has_scanned_weights) {
    return facts.has_checksums ? "structure and checksums are sound; no weights were found to scan"
                               : "its structure is sound; no weights were found to scan";
  }
  return facts.has_checksums ? "structure, checksums and weights are sound"
                             : "structure and weights are sound; the format has no checksums";
}

CheckpointReport report_by_name(const Checkpoint& checkpoint, const Facts& facts) {
  const std::optional<CheckpointName>& name = checkpoint.name;
  CheckpointReport report{.path = checkpoint.path,
                          .counts_epochs = name && (name->counts_epochs || name->steps_start_again),
                          .remarks = facts.remarks,
                          .bytes = checkpoint.bytes(),
                          .files = checkpoint.files.size(),
                          .written = checkpoint.written,
                          .stored_step = facts.step};
  if (name) report.step = name->counts_saves ? facts.step : (name->steps_start_again ? name->epoch : name->step);
  return report;
}

}  // namespace

CheckpointIndex::CheckpointIndex(Path path, IndexOptions options) : path_{std::move(path)}, options_{options} {
  if (!path_.has_filename() && path_.has_relative_path()) path_ = path_.parent_path();
}

CheckpointIndex::Entry CheckpointIndex::entry_for(Checkpoint checkpoint, const Entry* before) const {
  if (before != nullptr && before->checkpoint->files == checkpoint.files && !checkpoint.listing_fault) {
    Entry same = *before;
    // What was missing may be outside it, and what could not be read may be readable now.
    const auto& known = same.examination;
    if (known && !known->outcome && known->outcome.error().flaw <= Flaw::missing) same.examination.reset();
    same.checkpoint = std::make_shared<const Checkpoint>(std::move(checkpoint));
    return same;
  }
  // Our own clock serves for times that are ahead of it, and for a change that left none, as a deletion does.
  const bool shows_change = before == nullptr || checkpoint.changed > before->checkpoint->changed;
  const Time quiet_since = shows_change ? std::min(checkpoint.changed, scanned_) : scanned_;
  const bool is_same_save = before != nullptr && before->checkpoint->written == checkpoint.written;
  return {std::make_shared<const Checkpoint>(std::move(checkpoint)), nullptr, quiet_since,
          is_same_save ? before->standing : options_.of_new_ones};
}

void CheckpointIndex::add_known(const Path& checkpoint) {
  constexpr std::size_t most_folders = 64;
  const std::string folder = checkpoint.parent_path();
  if (known_.size() >= most_folders && !known_.contains(folder)) known_.erase(known_.begin());
  const auto name = parse_checkpoint_name(checkpoint.filename().native(), is_folder(checkpoint));
  known_[folder].insert(name ? name->series : checkpoint.filename().native());
  last_known_folder_ = folder;
}

Result<std::vector<CheckpointSeries>> CheckpointIndex::find_known() const {
  std::vector<CheckpointSeries> all;
  std::set<std::string> taken;
  for (const auto& [folder, names] : known_) {
    // Its first file may have looked like a checkpoint of its own.
    if (taken.contains(folder)) continue;
    auto found = find_checkpoints_like(folder, names);
    if (!found && found.error().number != ENOENT) return std::unexpected(found.error());
    if (!found) continue;
    for (CheckpointSeries& series : *found) {
      for (const Checkpoint& one : series) taken.insert(one.path);
      all.push_back(std::move(series));
    }
  }
  return all;
}

const ReportedSave* CheckpointIndex::find_report(const Checkpoint& checkpoint) const {
  if (saves_.empty()) return nullptr;
  const std::string real = real_path(checkpoint.path);
  const auto save = saves_.lower_bound(real);
  return save != saves_.end() && is_within(save->first, real) ? &save->second : nullptr;
}

ReportedSave CheckpointIndex::reported(CheckpointPlace place) const {
  const ReportedSave* const save = quiet_for(place) > Seconds{3600} ? nullptr : find_report(at(place));
  return save != nullptr ? *save : ReportedSave{};
}

bool CheckpointIndex::has_only_reported_saves(Time since) const {
  bool has_any = false;
  for (const std::vector<Entry>& series : series_) {
    const auto last = std::ranges::max_element(series, {}, [](const Entry& one) { return one.checkpoint->changed; });
    if (last == series.end() || last->checkpoint->changed < since) continue;
    if (find_report(*last->checkpoint) == nullptr) return false;
    has_any = true;
  }
  return has_any;
}

bool CheckpointIndex::is_reported_whole(CheckpointPlace place) const {
  return reported(place).complete >= at(place).changed;
}

Result<> CheckpointIndex::scan() {
  if (const auto status = file_status(path_); !status) return std::unexpected(status.error());
  const Time began = wall_now();
  is_one_ = !is_shallow() && is_one_checkpoint(path_);
  auto found = is_one_ ? std::vector<CheckpointSeries>{series_around(path_)}
                       : (is_shallow() ? find_known() : find_checkpoints(path_));
  if (!found) return std::unexpected(found.error());
  scanned_ = began;
  const auto earlier = std::exchange(series_, {});
  std::unordered_map<std::string_view, const Entry*> known;
  for (const std::vector<Entry>& series : earlier) {
    for (const Entry& one : series) known[one.checkpoint->path] = &one;
  }
  for (CheckpointSeries& series : *found) {
    series_.emplace_back();
    for (Checkpoint& checkpoint : std::exchange(series, {})) {
      const auto before = known.find(checkpoint.path);
      series_.back().push_back(entry_for(std::move(checkpoint), before == known.end() ? nullptr : before->second));
    }
  }
  open_files_.reset();
  return {};
}

Result<> CheckpointIndex::scan_and_settle() {
  if (auto scanned = scan(); !scanned) return scanned;
  Seconds wait{0};
  for (const CheckpointPlace place : places(Standing::foreign)) wait = std::max(wait, settle_time - quiet_for(place));
  if (wait <= Seconds{0} || writer_has_ended_) return {};
  std::this_thread::sleep_for(wait + Seconds{0.01});
  return scan();
}

const Examination& CheckpointIndex::examined(CheckpointPlace place) const {
  const Entry& one = entry(place);
  if (!one.examination) one.examination = examine(*one.checkpoint, {.depth = Depth::structure});
  return *one.examination;
}

void CheckpointIndex::verify(CheckpointPlace place, const Inspection& inspection) {
  if (examined(place).depth >= inspection.depth || !examined(place).outcome) return;
  Entry& one = series_[place.series][place.at];
  one.examination = examine(*one.checkpoint, inspection);
  if (Checkpoint now = relisted(*one.checkpoint); now.files != one.checkpoint->files) {
    one.checkpoint = std::make_shared<const Checkpoint>(std::move(now));
    one.examination =
        std::make_shared<Examination>(inspection.depth, fault(Flaw::missing, "it changed while it was read"));
    one.quiet_since = scanned_;
    one.is_closed = false;
  }
}

std::optional<int> CheckpointIndex::writer_of(CheckpointPlace place) const {
  // Looking through every process is worth it only for one that is fresh, or flawed and not old.
  const Seconds quiet = quiet_for(place);
  if (entry(place).is_closed) return std::nullopt;
  if (quiet > longest_pause_in_a_save && (quiet > Seconds{3600} || examined(place).outcome)) return std::nullopt;
  if (!open_files_) open_files_ = std::make_shared<const std::map<std::string, int>>(files_open_for_writing());
  for (const Path& part : at(place).parts()) {
    std::error_code ignored;
    const std::string real = std::filesystem::weakly_canonical(part, ignored);
    const auto open = open_files_->lower_bound(at(place).is_folder ? real + "/" : real);
    if (open != open_files_->end() && (open->first == real || open->first.starts_with(real + "/"))) return open->second;
  }
  const bool is_sound = entry(place).examination && entry(place).examination->outcome;
  entry(place).is_closed = is_sound && (quiet >= settle_time || is_reported_whole(place));
  return std::nullopt;
}

std::optional<Seconds> CheckpointIndex::quiet_time() const {
  std::optional<Seconds> least;
  for (const CheckpointPlace place : places(Standing::foreign))
    least = std::min(least.value_or(Seconds::max()), quiet_for(place));
  return least;
}

bool CheckpointIndex::has_settled(CheckpointPlace place) const {
  return (writer_has_ended_ || quiet_for(place) >= settle_time || is_reported_whole(place)) && !writer_of(place);
}

bool CheckpointIndex::may_still_be_written(CheckpointPlace place, Flaw flaw) const {
  if (writer_has_ended_ || flaw == Flaw::not_finite || flaw == Flaw::unreadable) return false;
  const Checkpoint& checkpoint = at(place);
  if (reported(place).is_open) return true;
  // The job may have rewritten or deleted it since the scan.
  if (relisted(checkpoint).files != checkpoint.files) return true;
  if (flaw == Flaw::damaged) return quiet_for(place) < settle_time;
  const bool has_not_stepped = flaw == Flaw::missing && last_step_ && !has_stepped_since(checkpoint);
  const Seconds quiet = flaw == Flaw::missing && checkpoint.touched < scanned_
                            ? std::min(quiet_for(place), scanned_ - checkpoint.touched)
                            : quiet_for(place);
  return quiet < (has_not_stepped ? longest_pause_without_steps : longest_pause_in_a_save);
}

CheckpointReport CheckpointIndex::report(CheckpointPlace place) const {
  const Examination& examination = examined(place);
  const Facts& facts = examination.facts;
  CheckpointReport report = report_by_name(at(place), facts);
  Checked<> outcome = examination.outcome;
  if (outcome && report.bytes < options_.min_bytes)
    outcome = fault(Flaw::missing, "its size is {}, under --min-size", format_bytes(report.bytes));
  // The probe's word spares a look through every process.
  const bool is_open =
      (!writer_has_ended_ && quiet_for(place) < settle_time && reported(place).is_open) || writer_of(place).has_value();
  if (outcome && is_open) outcome = fault(Flaw::missing, "a process has it open for writing");
  if (!outcome) {
    const Flaw flaw = outcome.error().flaw;
    report.being_written = is_open || may_still_be_written(place, flaw);
    report.has_nan = flaw == Flaw::not_finite;
    report.state =
        flaw >= Flaw::cut_short && !report.being_written ? CheckpointState::corrupt : CheckpointState::incomplete;
    report.reason = outcome.error().reason + (report.being_written ? "; it may still be being written" : "");
    return report;
  }
  report.state = facts.verified && !facts.unchecked ? CheckpointState::intact : CheckpointState::unverifiable;
  report.being_written = !has_settled(place);
  const auto shortfall = shortfall_from_siblings(*this, place);
  report.reason = shortfall ? *shortfall + ", though it is sound in itself" : why_sound(examination);
  report.good = !shortfall && !report.being_written;
  report.is_surely_whole =
      report.good && (writer_has_ended_ || facts.is_committed || is_reported_whole(place) ||
                      has_stepped_since(at(place)) || quiet_for(place) > longest_pause_without_steps);
  return report;
}

std::vector<CheckpointPlace> CheckpointIndex::places_in(std::size_t series, Standing least) const {
  std::vector<CheckpointPlace> found;
  for (std::size_t at = 0; at < series_[series].size(); ++at) {
    const Entry& one = series_[series][at];
    if (one.standing >= least && (!is_one_ || one.checkpoint->path == path_.native())) found.push_back({series, at});
  }
  return found;
}

std::vector<CheckpointPlace> CheckpointIndex::places(Standing least) const {
  std::vector<CheckpointPlace> found;
  for (std::size_t series = 0; series < series_.size(); ++series)
    std::ranges::copy(places_in(series, least), std::back_inserter(found));
  return found;
}

// The step that came just before a save may reach us after the save has begun.
bool CheckpointIndex::has_stepped_since(const Checkpoint& checkpoint) const {
  constexpr Seconds delay_of_a_step{1.5};
  return last_step_ > checkpoint.changed + delay_of_a_step;
}

}  // namespace trainsitter

#include "control/resume.hpp"

#include <ranges>

#include "base/text.hpp"
#include "checkpoint/choice.hpp"
#include "checkpoint/set_aside.hpp"
#include "checkpoint/spare_keeper.hpp"
#include "checkpoint/trackers.hpp"

namespace trainsitter {
namespace {

std::string absolute(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::absolute(path, ignored).lexically_normal();
}

// One that may well be the best, and that the file system would not let us judge.
std::optional<std::string> find_unreadable(const CheckpointIndex& index, const std::optional<CheckpointPlace>& chosen) {
  for (const std::size_t series : main_series(index)) {
    for (const std::vector<CheckpointPlace> places = index.places_in(series);
         const CheckpointPlace place : places | std::views::reverse) {
      if (chosen &&
          (series == chosen->series ? place.at <= chosen->at : index.at(place).written < index.at(*chosen).written))
        break;
      const Checked<>& outcome = index.examined(place).outcome;
      if (!outcome && outcome.error().flaw == Flaw::unreadable)
        return printable(fmt::format("{}: {}", index.at(place).path, outcome.error().reason));
    }
  }
  return std::nullopt;
}

// Those that are bad or refused, and newer than the last one of their series that could be resumed from.
std::vector<CheckpointPlace> find_obstacles(const CheckpointIndex& index, const std::optional<CheckpointPlace>& chosen,
                                            const Acceptance& accepts, const Path& run_folder) {
  std::vector<CheckpointPlace> found;
  for (std::size_t series = 0; series < index.series_count(); ++series) {
    const std::vector<CheckpointPlace> places = index.places_in(series);
    const Purpose purpose = places.empty() ? Purpose::unknown : purpose_of(index, series);
    // One that is torn does not show what it holds.
    const bool is_own_and_torn = places.size() == 1 && !index.at(places[0]).is_folder &&
                                 index.standing(places[0]) == Standing::own && index.report(places[0]).is_bad();
    if (purpose == Purpose::unknown && !is_own_and_torn && !(chosen && chosen->series == series)) continue;
    for (const CheckpointPlace place : places | std::views::reverse) {
      const Checkpoint& checkpoint = index.at(place);
      const CheckpointReport report = index.report(place);
      if (place == chosen || (report.is_sound() && accepts(report) && !(chosen && chosen->series == series))) break;
      const bool is_refused =
          report.is_sound() && !accepts(report) && (checkpoint.name || purpose == Purpose::resuming);
      const bool is_stale = chosen && chosen->series != series && checkpoint.written < index.at(*chosen).written;
      const bool is_sure =
          index.standing(place) == Standing::own || !chosen || checkpoint.folder() == index.at(*chosen).folder();
      // A job may save straight into the folder that it was given, with its logs and perhaps ours.
      const Path real = real_path(checkpoint.path);
      const bool holds_more = real == real_path(index.path()) && checkpoint.is_folder;
      if ((is_refused || (report.is_bad() && !is_stale)) && is_sure && !holds_more &&
          !is_within(real_path(run_folder), real))
        found.push_back(place);
    }
  }
  return found;
}

// A generator and its discriminator, say, are saved at the same steps. Returns the paths at a step that one of them
// lacks.
std::vector<std::string> find_half_save(const CheckpointIndex& index, CheckpointPlace place) {
  const Checkpoint& own = index.at(place);
  if (!own.name || place.at < 2) return {};
  std::vector<std::string> paths{own.path};
  bool is_half = false;
  for (const std::size_t series : main_series(index)) {
    const std::vector<CheckpointPlace> others = index.places_in(series);
    if (series == place.series || !index.at(others[0]).name || index.at(others[0]).folder() != own.folder()) continue;
    const auto partner = [&](std::size_t back) {
      return std::ranges::find(others, index.at({place.series, place.at - back}).name->order(),
                               [&](CheckpointPlace one) { return index.at(one).name->order(); });
    };
    if (partner(1) == others.end() || partner(2) == others.end()) continue;
    is_half |= partner(0) == others.end() || index.report(*partner(0)).is_bad();
    if (partner(0) != others.end()) paths.push_back(index.at(*partner(0)).path);
  }
  return is_half ? paths : std::vector<std::string>{};
}

// The tracker goes first, so that it never names what is not there.
Result<> clear_one(const CheckpointIndex& index, CheckpointPlace place, const std::optional<CheckpointPlace>& chosen,
                   std::string_view why, const Path& run_folder, std::vector<Note>& notes) {
  const Checkpoint& checkpoint = index.at(place);
  if (const auto tracker = tracker_of(checkpoint); tracker && tracker->step >= checkpoint.name->step) {
    if (chosen && chosen->series == place.series) {
      if (auto pointed = point_tracker_at(*tracker, index.at(*chosen)); !pointed) return pointed;
    } else if (const auto moved = set_aside({.path = tracker->path}, run_folder); !moved) {
      return std::unexpected(moved.error());
    }
  }
  if (chosen && chosen->series == place.series) {
    if (auto pointed = repoint_markers(checkpoint, index.at(*chosen)); !pointed) return pointed;
  }
  const auto moved = set_aside(checkpoint, run_folder);
  if (!moved) return std::unexpected(moved.error());
  notes.push_back(
      {"move_aside", printable(fmt::format("moved {} to {}: {}", checkpoint.path, moved->native(), why), 1000)});
  return {};
}

// A job that resumes by itself looks for it in its old place.
void put_back(const Spare& spare, Resume& resume) {
  if (!restore_spare(spare)) return;
  resume.checkpoint->path = spare.origin;
  resume.notes.push_back(
      {"restore", printable(fmt::format("put the spare of {} back in its place", spare.origin), 1000)});
  const Checkpoint restored = series_around(spare.origin).back();
  const auto tracker = restored.path == spare.origin ? tracker_of(restored) : std::nullopt;
  if (const auto pointed = tracker ? point_tracker_at(*tracker, restored) : Result<>{}; !pointed)
    resume.trouble = printable(pointed.error().message);
}

class Chooser {
 public:
  Chooser(CheckpointIndex& index, const ResumeRequest& request, const ResumeSources& sources,
          const Inspection& inspection)
      : index_{index}, request_{request}, sources_{sources}, inspection_{inspection}, before_{request.before} {}

  Resume run() && {
    choose();
    if (!resume_.checkpoint && before_) {
      before_ = before_->at_the_latest();
      choose();
    }
    if (const auto unreadable = find_unreadable(index_, chosen_))
      return {.unreadable = unreadable, .may_pass = !unreadable->contains(std::generic_category().message(EACCES))};
    if (!resume_.checkpoint && index_.places(Standing::disputed).size() > index_.places().size()) {
      resume_.trouble = fmt::format("it cannot be told which checkpoints in {} are this run's, and which another's",
                                    printable(index_.path().native()));
      return resume_;
    }
    clear();
    if (takes_spare_ && request_.moves_aside && !resume_.trouble) {
      make_room_for(*sources_.spare);
      put_back(*sources_.spare, resume_);
    }
    if (resume_.checkpoint) resume_.checkpoint->path = absolute(resume_.checkpoint->path);
    return resume_;
  }

 private:
  bool accepts(const CheckpointReport& checkpoint) const {
    return absolute(checkpoint.path) != request_.distrusted && !contains(half_save_, checkpoint.path) &&
           (!before_ || before_->comes_after(checkpoint));
  }

  void choose() {
    chosen_ = choose_checkpoint(index_, inspection_, [this](const auto& one) { return accepts(one); });
    if (chosen_ && half_save_.empty()) half_save_ = find_half_save(index_, *chosen_);
    if (chosen_ && contains(half_save_, index_.at(*chosen_).path))
      chosen_ = choose_checkpoint(index_, inspection_, [this](const auto& one) { return accepts(one); });
    resume_.checkpoint = chosen_.transform([&](CheckpointPlace place) { return index_.report(place); });
    const auto is_better = [&](const std::optional<CheckpointReport>& other) {
      return other && accepts(*other) &&
             (!resume_.checkpoint || other->written > resume_.checkpoint->written + Seconds{0.001});
    };
    const auto& spare = sources_.spare;
    const auto in_spare = spare ? examine_spare(*spare, {.depth = Depth::structure}) : std::nullopt;
    if (in_spare && spare->origin != request_.distrusted &&
        (is_better(in_spare) || (accepts(*in_spare) && has_lost_a_part(*spare)))) {
      const auto whole = examine_spare(*spare, inspection_);
      takes_spare_ = whole.has_value();
      if (whole) resume_.checkpoint = whole;
    }
    if (resume_.checkpoint || !sources_.first) return;
    if (const auto first = newest_at(*sources_.first, inspection_); first && accepts(*first))
      resume_.checkpoint = *first;
  }

  bool is_in(const Spare& spare, CheckpointPlace place) const {
    const Checkpoint& checkpoint = index_.at(place);
    return Path{absolute(checkpoint.path)}.parent_path() == Path{spare.origin}.parent_path() &&
           is_present(Path{spare.folder} / checkpoint.filename());
  }

  // What is left of a save of several files is of no use alone.
  bool has_lost_a_part(const Spare& spare) const {
    const std::vector<CheckpointPlace> places = index_.places();
    return chosen_ && is_in(spare, *chosen_) && std::ranges::any_of(places, [&](CheckpointPlace place) {
             return is_in(spare, place) && index_.report(place).is_bad();
           });
  }

  void make_room_for(const Spare& spare) {
    for (const CheckpointPlace place : index_.places()) {
      if (!is_in(spare, place) || index_.at(place).is_folder || !is_present(index_.at(place).path)) continue;
      std::ignore =
          clear_one(index_, place, std::nullopt, "its spare takes its place", sources_.run_folder, resume_.notes);
    }
  }

  void clear() {
    for (const CheckpointPlace place :
         find_obstacles(index_, chosen_, [this](const auto& one) { return accepts(one); }, sources_.run_folder)) {
      const CheckpointReport report = index_.report(place);
      if (!request_.moves_aside) {
        resume_.obstacles.push_back(report.path);
        continue;
      }
      std::string why = before_ ? "it is from after the trouble began" : "the job could not read it";
      if (contains(half_save_, report.path)) why = "the rest of its save is missing";
      if (report.is_bad()) why = report.reason;
      if (const auto cleared = clear_one(index_, place, chosen_, why, sources_.run_folder, resume_.notes); !cleared)
        resume_.trouble = printable(cleared.error().message);
    }
  }

  CheckpointIndex& index_;
  const ResumeRequest& request_;
  const ResumeSources& sources_;
  const Inspection& inspection_;
  std::optional<Onset> before_;
  std::optional<CheckpointPlace> chosen_;
  std::vector<std::string> half_save_;
  bool takes_spare_ = false;
  Resume resume_;
};

}  // namespace

// Not knowing what a folder holds is not knowing that it holds nothing.
Resume scan_for_resume(CheckpointIndex& index, const ResumeRequest& request) {
  index.note_writer_has_ended(request.job_has_ended);
  const auto scanned = index.scan_and_settle();
  if (const int error = scanned ? ENOENT : scanned.error().number; error != ENOENT)
    return {.unreadable = printable(scanned.error().message),
            .may_pass = error != EACCES && error != ENOTDIR && error != ELOOP};
  if (request.expects_checkpoints && (!scanned || index.places(Standing::foreign).empty()))
    return {.unreadable = fmt::format("the checkpoints in {} have vanished", printable(index.path().native()))};
  if (!scanned) index = {index.path(), {.is_shallow = index.is_shallow()}};
  return {};
}

Resume choose_and_clear(CheckpointIndex& index, const ResumeRequest& request, const ResumeSources& sources,
                        const Inspection& inspection) {
  return Chooser{index, request, sources, inspection}.run();
}

std::vector<Note> clear_obstacles(CheckpointIndex index, std::span<const std::string> obstacles,
                                  const Path& run_folder) {
  std::vector<Note> notes;
  if (!index.scan()) return notes;
  for (const CheckpointPlace place : index.places()) {
    if (!contains(obstacles, index.at(place).path) || !index.has_settled(place)) continue;
    const CheckpointReport report = index.report(place);
    if (!report.is_bad()) continue;
    std::optional<CheckpointPlace> below;
    for (const CheckpointPlace other : index.places_in(place.series)) {
      if (other.at < place.at && !contains(obstacles, index.at(other).path)) below = other;
    }
    if (const auto cleared = clear_one(index, place, below, report.reason, run_folder, notes); !cleared)
      notes.push_back({"trouble", printable(cleared.error().message)});
  }
  return notes;
}

Result<CheckpointReport> newest_at(const Path& path, const Inspection& inspection) {
  CheckpointIndex index{path, {}};
  if (const auto scanned = index.scan_and_settle(); !scanned) return std::unexpected(scanned.error());
  if (const auto chosen = choose_checkpoint(index, inspection)) {
    CheckpointReport report = index.report(*chosen);
    report.path = absolute(report.path);
    return report;
  }
  const std::vector<CheckpointPlace> places = index.places();
  if (places.empty()) return fail("there is no checkpoint in {}", path.native());
  const CheckpointReport last = index.report(places.back());
  return fail("{} is {}: {}", last.path, name_of(last.state), last.reason);
}

}  // namespace trainsitter

#include "control/resume.hpp"

#include "base/text.hpp"
#include "checkpoint/recency.hpp"
#include "checkpoint/set_aside.hpp"

namespace trainsitter {
namespace {

using Acceptance = std::function<bool(const CheckpointReport&)>;

std::string absolute(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::absolute(path, ignored);
}

// Not knowing what a folder holds is not knowing that it holds nothing.
Resume scan_whole(Shelf& shelf, const ResumeRequest& request) {
  shelf.note_writer_has_ended(request.job_has_ended);
  const auto scanned = shelf.scan_and_settle();
  if (const int error = scanned ? ENOENT : scanned.error().number; error != ENOENT)
    return {.unreadable = printable(scanned.error().message),
            .may_pass = error != EACCES && error != ENOTDIR && error != ELOOP};
  if (request.expects_checkpoints && (!scanned || shelf.places().empty()))
    return {.unreadable = fmt::format("the checkpoints in {} have vanished", printable(shelf.path().native()))};
  return {};
}

// One that may well be the best, and that the file system would not let us judge.
std::optional<std::string> find_unreadable(const Shelf& shelf, const std::optional<Shelf::Place>& chosen) {
  const auto series = chosen ? std::optional{chosen->series} : current_series(shelf);
  for (const Shelf::Place place : series ? shelf.places_in(*series) : std::vector<Shelf::Place>{}) {
    const Inspected& other = shelf.at(place);
    if (!other.outcome && other.outcome.error().flaw == Flaw::unreadable && (!chosen || place.index > chosen->index))
      return printable(fmt::format("{}: {}", other.checkpoint.path.native(), other.outcome.error().reason));
  }
  return std::nullopt;
}

void clear_the_way(const Shelf& shelf, const std::optional<Shelf::Place>& chosen, const Acceptance& is_acceptable,
                   std::string_view why_not_good_ones, Resume& resume) {
  const bool is_numbered = chosen && resume.checkpoint->step;
  const auto series = is_numbered ? chosen->series : current_series(shelf);
  for (const Shelf::Place place : series ? shelf.places_in(*series) : std::vector<Shelf::Place>{}) {
    const CheckpointReport other = shelf.report(place);
    const bool is_older =
        is_numbered ? place.index <= chosen->index : chosen && other.written < resume.checkpoint->written;
    if (is_older || !other.step || (other.good && is_acceptable(other))) continue;
    const auto moved = set_aside(shelf.at(place).checkpoint);
    if (!moved) {
      resume.trouble = printable(moved.error().message);
      continue;
    }
    resume.moves.push_back(printable(
        fmt::format("moved {} to {}: {}", other.path, moved->native(), other.good ? why_not_good_ones : other.reason),
        1000));
  }
  if (is_numbered && !resume.moves.empty()) point_trackers_at(shelf.at(*chosen).checkpoint);
}

}  // namespace

Resume prepare_resume(Shelf shelf, const ResumeRequest& request, const Inspection& inspection) {
  Resume resume = scan_whole(shelf, request);
  if (resume.unreadable || !is_present(shelf.path())) return resume;
  auto before = request.before;
  const Acceptance is_acceptable = [&](const CheckpointReport& checkpoint) {
    return absolute(checkpoint.path) != request.distrusted && (!before || before->comes_after(checkpoint));
  };
  auto chosen = newest_good(shelf, inspection, is_acceptable);
  if (!chosen && before) {
    before = before->at_the_latest();
    chosen = newest_good(shelf, inspection, is_acceptable);
  }
  resume.unreadable = find_unreadable(shelf, chosen);
  if (resume.unreadable) {
    resume.may_pass = !resume.unreadable->contains(std::generic_category().message(EACCES));
    return resume;
  }
  if (chosen) resume.checkpoint = shelf.report(*chosen);
  if (request.moves_aside)
    clear_the_way(shelf, chosen, is_acceptable,
                  before ? "it is from after the trouble began" : "the job could not read it", resume);
  if (chosen) resume.checkpoint->path = absolute(resume.checkpoint->path);
  return resume;
}

}  // namespace trainsitter

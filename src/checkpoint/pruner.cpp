#include "checkpoint/pruner.hpp"

#include <sys/file.h>

#include <ranges>

#include "base/text.hpp"
#include "checkpoint/pins.hpp"

namespace trainsitter {
namespace {

// accelerate raises on an entry without digits, and takes the first number in a name for its order.
constexpr std::string_view deleting_prefix = ".trainsitter-deleting-";

// The rename takes it out of sight at once, so that a half-deleted checkpoint never has a valid name.
Result<> remove_checkpoint(const Checkpoint& checkpoint) {
  for (const Path& part : checkpoint.parts()) {
    const Path hidden =
        checkpoint.folder() / fmt::format("{}{}", deleting_prefix, part.filename().native().substr(0, 200));
    if (::rename(part.c_str(), hidden.c_str()) != 0) return fail_system("delete", part.native());
    if (const auto folder = open_file(checkpoint.folder(), O_RDONLY | O_DIRECTORY)) ::fsync(folder->get());
    std::error_code error;
    std::filesystem::remove_all(hidden, error);
    if (error) return fail_system("delete", hidden.native(), error.value());
  }
  return {};
}

void finish_earlier_deletions(const Path& folder) {
  for (const FolderEntry& entry : entries_of(folder).value_or(std::vector<FolderEntry>{})) {
    std::error_code ignored;
    if (entry.name.starts_with(deleting_prefix)) std::filesystem::remove_all(folder / entry.name, ignored);
  }
}

bool is_unchanged(const Checkpoint& checkpoint) { return relisted(checkpoint).files == checkpoint.files; }

class SeriesPruner {
 public:
  SeriesPruner(CheckpointIndex& index, std::size_t series, const PruneRequest& request)
      : index_{index}, request_{request}, places_{index.places_in(series, Standing::own)} {
    // A link's target is not ours to rely on.
    std::erase_if(places_, [&](CheckpointPlace place) { return index.at(place).is_link || !index.at(place).name; });
  }

  void run(const Inspection& inspection, PruneResult& result) {
    if (places_.empty()) return;
    auto pins = find_pins(index_, places_);
    for (const CheckpointPlace place : places_) {
      if (request_.only_timed && !index_.is_timed(place)) pins.emplace(index_.at(place).path, "the job's own");
    }
    PrunePlan plan;
    for (bool has_read = true; std::exchange(has_read, false);) {
      plan = make_plan(pins);
      for (const std::size_t at : plan.relied_on) {
        has_read |= index_.examined(places_[at]).depth != Depth::contents;
        index_.verify(places_[at], {Depth::contents, inspection.on_read});
      }
    }
    if (request_.may_delete()) carry_out(plan, result);
    result.decisions.insert(result.decisions.end(), plan.decisions.begin(), plan.decisions.end());
  }

 private:
  PrunePlan make_plan(const std::map<std::string, std::string>& pins) const {
    std::vector<PruneCandidate> candidates;
    for (std::size_t at = 0; at < places_.size(); ++at) {
      const Checkpoint& checkpoint = index_.at(places_[at]);
      const auto pin = pins.find(checkpoint.path);
      candidates.push_back(
          {index_.report(places_[at]),
           at + 1 < places_.size() && index_.at(places_[at + 1]).name->order() == checkpoint.name->order(),
           pin == pins.end() ? std::nullopt : std::optional{pin->second}});
    }
    std::vector<std::size_t> before_troubles;
    for (const Onset& trouble : request_.troubles) {
      const auto before = std::ranges::find_if(candidates | std::views::reverse, [&](const PruneCandidate& one) {
        return one.report.good && trouble.comes_after(one.report);
      });
      if (before.base() == candidates.begin()) continue;
      before->pin = "the last from before trouble with the loss";
      before_troubles.push_back(static_cast<std::size_t>(&*before - candidates.data()));
    }
    PrunePlan plan = plan_prune(candidates, request_.rules, wall_now());
    if (!plan.relied_on.empty()) plan.relied_on.insert(before_troubles.begin(), before_troubles.end());
    return plan;
  }

  void carry_out(PrunePlan& plan, PruneResult& result) const {
    finish_earlier_deletions(index_.at(places_[0]).folder());
    for (std::size_t at = 0; at < places_.size(); ++at) {
      if (plan.decisions[at].keep || request_.is_being_sent(index_.at(places_[at]).path)) continue;
      if (!request_.may_delete()) return;
      const Checkpoint& doomed = index_.at(places_[at]);
      const bool holds = is_unchanged(doomed) && std::ranges::all_of(plan.relied_on, [&](std::size_t other) {
                           return plan.decisions[other].deleted || is_unchanged(index_.at(places_[other]));
                         });
      const auto removed =
          holds ? remove_checkpoint(doomed) : fail("{} was kept, since the checkpoints changed meanwhile", doomed.path);
      plan.decisions[at].deleted = removed.has_value();
      if (!removed && is_present(doomed.path)) result.troubles.push_back(printable(removed.error().message));
    }
  }

  CheckpointIndex& index_;
  const PruneRequest& request_;
  std::vector<CheckpointPlace> places_;
};

}  // namespace

PruneResult prune(CheckpointIndex& index, const PruneRequest& request, const Inspection& inspection) {
  PruneResult result;
  for (std::size_t series = 0; series < index.series_count(); ++series)
    SeriesPruner{index, series, request}.run(inspection, result);
  return result;
}

Fd lock_checkpoints(const Path& folder) {
  Fd lock = open_file(folder, O_RDONLY | O_DIRECTORY).value_or(Fd{});
  if (lock) TEMP_FAILURE_RETRY(::flock(lock.get(), LOCK_EX));
  return lock;
}

}  // namespace trainsitter

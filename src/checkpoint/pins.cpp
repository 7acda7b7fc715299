#include "checkpoint/pins.hpp"

#include <cmath>
#include <set>

#include "base/text.hpp"
#include "checkpoint/choice.hpp"
#include "checkpoint/file_names.hpp"
#include "checkpoint/layout_check.hpp"

namespace trainsitter {
namespace {

class PinFinder {
 public:
  PinFinder(const CheckpointIndex& index, std::span<const CheckpointPlace> series) : index_{index}, places_{series} {
    for (const CheckpointPlace place : series) members_.push_back(&index.at(place));
  }

  std::map<std::string, std::string> run() && {
    pin_the_best();
    // Markers and links may stand in any folder from the series' own up to the one being pruned.
    for (Path folder = members_.front()->folder();; folder = folder.parent_path()) {
      for (const auto& entry : list_folder_or_nothing(folder)) pin_by_entry(entry, true);
      if (folder == index_.path() || !folder.has_relative_path()) break;
    }
    for (const CheckpointPlace place : index_.places(Standing::foreign)) {
      const Checkpoint& other = index_.at(place);
      for (const CheckpointFile& file : other.files) {
        if (file.is_link) pin_link_target(other.path_of(file), &other);
      }
    }
    const bool is_unknown =
        purpose_of(index_, places_[0].series) == Purpose::unknown || are_shards() || are_separate_models();
    for (const CheckpointPlace place : places_) {
      const Checked<>& outcome = index_.examined(place).outcome;
      if (is_unknown || !is_recognised(index_.at(place))) pin(index_.at(place), "not surely a checkpoint");
      if (!outcome && outcome.error().flaw == Flaw::unreadable) pin(index_.at(place), "could not be read");
    }
    return std::move(pins_);
  }

 private:
  void pin(const Checkpoint& member, const std::string& reason) { pins_.emplace(member.path, reason); }

  void pin_named(std::string_view name, const std::string& reason) {
    for (const Checkpoint* member : members_) {
      const std::string_view own = member->filename();
      if (own == name || own.substr(0, own.rfind('.')) == name || parse_integer(name) == member->name->step)
        pin(*member, reason);
    }
  }

  // Saves of one model hold the same tensors, and its shards different ones.
  bool are_shards() const {
    std::set<std::size_t> kinds;
    std::size_t known = 0;
    for (const CheckpointPlace place : places_) {
      const std::size_t names = index_.examined(place).facts.tensor_names;
      known += names != 0 ? 1 : 0;
      if (names != 0) kinds.insert(names);
    }
    return members_[0]->name->is_bare && kinds.size() > 1 && 2 * kinds.size() > known;
  }

  // One for each subject or setting, say. Stored counters show whether they follow one another.
  bool are_separate_models() const {
    const CheckpointName& first = *members_.front()->name;
    if (!first.is_bare && !first.may_be_setting) return false;
    std::vector<std::uint64_t> counters;
    for (const CheckpointPlace place : places_) {
      if (const std::uint64_t sum = index_.examined(place).facts.counters; sum != 0) counters.push_back(sum);
    }
    if (counters.size() > 1) return !std::ranges::is_sorted(counters) || counters.front() == counters.back();
    const bool counts_by_one = members_.back()->name->step - first.step < std::ssize(members_);
    return first.may_be_setting || (first.follows_other_word && counts_by_one);
  }

  void pin_the_best() {
    const auto is_sound = [&](CheckpointPlace place) { return index_.examined(place).outcome.has_value(); };
    std::vector<CheckpointPlace> witnesses{
        std::ranges::max(places_, {}, [&](auto one) { return std::pair{is_sound(one), index_.at(one).written}; }),
        std::ranges::max(places_, {}, [&](auto one) { return std::pair{is_sound(one), one.at}; }), places_.back()};
    const CheckpointName& name = *index_.at(witnesses[0]).name;
    for (const CheckpointPlace place : index_.places(Standing::foreign)) {
      if (!index_.at(place).name && index_.at(place).folder() == members_[0]->folder()) witnesses.push_back(place);
    }
    for (const CheckpointPlace place : witnesses) {
      if (const auto best = best_in_trainer_state(Path{index_.at(place).path} / "trainer_state.json"))
        pin_named(*best, "the best");
      for (const std::string& best : index_.examined(place).facts.best_names) pin_named(best, "the best");
    }
    for (const Checkpoint* member : members_) {
      if (contains_any(lowercase(name.series), {"best", "final"})) pin(*member, "named as the best or final one");
    }
    for (std::size_t figure = 0; figure < name.metrics.size(); ++figure)
      pin_by_figure(name.metrics[figure].first, figure);
  }

  // Both extremes stay, unless the name says which is better.
  void pin_by_figure(std::string_view word, std::size_t figure) {
    const auto value_of = [&](const Checkpoint* member) {
      const auto& metrics = member->name->metrics;
      return figure < metrics.size() ? metrics[figure].second : 0;
    };
    std::vector<const Checkpoint*> scored = members_;
    std::erase_if(scored, [&](const Checkpoint* member) { return !std::isfinite(value_of(member)); });
    if (scored.empty()) return;
    const auto [lowest, greatest] = std::ranges::minmax(scored, {}, value_of);
    if (lowercase(lowest->name->series).contains(fmt::format("loss_{}", word)) ||
        !is_one_of(word, {"acc", "accuracy", "auc", "iou", "miou", "map", "bleu", "dice", "psnr", "reward"}))
      pin(*lowest, "the best by a figure in its name");
    if (!is_one_of(word, {"loss", "err", "error", "wer", "ppl", "mse", "mae", "fid"}))
      pin(*greatest, "the best by a figure in its name");
  }

  void pin_by_entry(const std::filesystem::directory_entry& entry, bool looks_inside) {
    const std::string name = lowercase(entry.path().filename().native());
    const bool is_marker = contains_any(name, {"latest", "last", "best"}) || name == "checkpoint";
    std::error_code ignored;
    if (entry.is_symlink(ignored)) pin_link_target(entry.path(), nullptr);
    if (name == "trainer_state.json") {
      if (const auto best = best_in_trainer_state(entry.path())) pin_named(*best, "the best");
    } else if (is_marker && entry.is_regular_file(ignored) && !is_state_file(name)) {
      std::string text = read_file(entry.path(), 1 << 16).value_or("");
      std::ranges::replace_if(text, [](char c) { return std::string_view{"/\\\"',:{}"}.contains(c); }, ' ');
      for (const std::string_view word : split_at_spaces(text))
        pin_named(word, fmt::format("named in {}", printable(name)));
    } else if (looks_inside && entry.is_directory(ignored) && !entry.is_symlink(ignored) &&
               !parse_checkpoint_name(name, true)) {
      for (const auto& inner : list_folder_or_nothing(entry.path())) pin_by_entry(inner, false);
    }
  }

  void pin_link_target(const Path& link, const Checkpoint* owner) {
    std::error_code ignored;
    const std::string target = std::filesystem::weakly_canonical(link, ignored).native() + "/";
    for (const Checkpoint* member : members_) {
      const auto holds_target = [&](const Path& part) {
        return target.starts_with(std::filesystem::weakly_canonical(part, ignored).native() + "/");
      };
      if (member != owner && std::ranges::any_of(member->parts(), holds_target))
        pin(*member, fmt::format("{} links to it", printable(link.filename().native())));
    }
  }

  const CheckpointIndex& index_;
  std::span<const CheckpointPlace> places_;
  std::vector<const Checkpoint*> members_;
  std::map<std::string, std::string> pins_;
};

}  // namespace

std::map<std::string, std::string> find_pins(const CheckpointIndex& index, std::span<const CheckpointPlace> series) {
  return PinFinder{index, series}.run();
}

}  // namespace trainsitter

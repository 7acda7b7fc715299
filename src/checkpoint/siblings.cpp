#include "checkpoint/siblings.hpp"

#include "base/text.hpp"
#include "base/units.hpp"
#include "checkpoint/file_names.hpp"

namespace trainsitter {
namespace {

using Sizes = std::map<std::string, std::uint64_t>;

// The nearest that are sound, and are the same run's if this one is.
std::vector<CheckpointPlace> neighbours(const CheckpointIndex& index, CheckpointPlace place, int direction,
                                        std::size_t most) {
  std::vector<CheckpointPlace> found;
  for (std::size_t distance = 1; distance <= 2 * most && found.size() < most; ++distance) {
    const CheckpointPlace other{place.series, direction > 0 ? place.at + distance : place.at - distance};
    if (other.at >= index.size_of(place.series)) break;
    if (index.standing(other) >= std::min(index.standing(place), Standing::presumed) && index.examined(other).outcome)
      found.push_back(other);
  }
  return found;
}

// Some jobs save it only every few times.
bool lacks_optimizer(const CheckpointIndex& index, CheckpointPlace place) {
  const auto has_it = [&](CheckpointPlace one) { return index.examined(one).facts.has_optimizer; };
  if (has_it(place)) return false;
  const std::vector<CheckpointPlace> before = neighbours(index, place, -1, 24);
  const auto last = std::ranges::find_if(before, has_it);
  if (last == before.end()) return std::ranges::any_of(neighbours(index, place, 1, 4), has_it);
  const auto one_more = std::find_if(last + 1, before.end(), has_it);
  return last - before.begin() < std::max<std::ptrdiff_t>(4, one_more == before.end() ? 0 : one_more - last);
}

// It is written last, and is all that shows the end of accelerate's saves.
bool lacks_random_state(const CheckpointIndex& index, CheckpointPlace place) {
  const auto has_it = [&](CheckpointPlace one) {
    return std::ranges::any_of(index.at(one).files, names_random_state, &CheckpointFile::last_part);
  };
  return !has_it(place) && std::ranges::any_of(neighbours(index, place, -1, 1), has_it) &&
         std::ranges::all_of(neighbours(index, place, 1, 1), has_it);
}

std::string with_step_blanked(std::string_view name, std::int64_t step) {
  std::string blanked;
  for (std::size_t at = 0; at < name.size();) {
    const std::size_t end = std::max(at + 1, std::min(name.find_first_not_of("0123456789", at), name.size()));
    const std::string_view part = name.substr(at, end - at);
    const bool is_rank = blanked.ends_with("rank") || blanked.ends_with("rank_");
    blanked += is_digit(part[0]) && !is_rank && parse_integer(part) == step ? "#" : part;
    at = end;
  }
  return blanked;
}

// What was added long after the save, such as an export, is no part of it.
Sizes vital_files_of(const Checkpoint& checkpoint) {
  Sizes sizes;
  for (const CheckpointFile& file : checkpoint.files) {
    const bool is_vital = is_state_file(file.last_part()) || file.name.ends_with(".distcp");
    if (is_vital && !names_random_state(file.name) && file.modified < checkpoint.written + Seconds{3600})
      sizes[file.name == checkpoint.filename() ? "" : with_step_blanked(file.name, checkpoint.name->step)] = file.size;
  }
  return sizes;
}

std::uint64_t total_of(const Sizes& sizes) {
  std::uint64_t sum = 0;
  for (const auto& [name, size] : sizes) sum += size;
  return sum;
}

std::optional<std::string> shortfall_from(const CheckpointIndex& index, CheckpointPlace own, CheckpointPlace other) {
  const Facts& facts = index.examined(own).facts;
  const Facts& others = index.examined(other).facts;
  if (facts.is_of_unknown_format && others.verified && !others.is_of_unknown_format)
    return "it is not in the format of its siblings, nor in any that is known";
  if (others.has_optimizer != facts.has_optimizer) return std::nullopt;
  const Sizes has = vital_files_of(index.at(own));
  Sizes lacks = vital_files_of(index.at(other));
  const std::uint64_t usual = total_of(lacks);
  std::erase_if(lacks, [&](const auto& file) { return has.contains(file.first); });
  // With fewer ranks or other shards, the same bytes are in other files.
  if (!lacks.empty() && total_of(has) + total_of(lacks) / 2 < usual)
    return fmt::format("it lacks {}, which its siblings have", printable(lacks.begin()->first));
  // Before its first step an optimizer has no state yet.
  if (total_of(has) >= usual / 2 || index.at(own).name->step == 0) return std::nullopt;
  return fmt::format("its size is {}, far under its siblings' {}", format_bytes(total_of(has)), format_bytes(usual));
}

}  // namespace

std::optional<std::string> shortfall_from_siblings(const CheckpointIndex& index, CheckpointPlace place) {
  if (!index.at(place).name) return std::nullopt;
  if (lacks_optimizer(index, place)) return "it lacks the optimizer state that its siblings hold";
  if (lacks_random_state(index, place)) return "it lacks the random state that its siblings hold";
  // One that the next is like has begun a change that lasts.
  std::vector<CheckpointPlace> witnesses = neighbours(index, place, 1, 1);
  std::ranges::copy(neighbours(index, place, -1, 2), std::back_inserter(witnesses));
  std::optional<std::string> shortfall;
  for (const CheckpointPlace witness : witnesses) {
    shortfall = shortfall_from(index, place, witness);
    if (!shortfall) break;
  }
  return shortfall;
}

}  // namespace trainsitter

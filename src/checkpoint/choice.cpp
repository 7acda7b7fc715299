#include "checkpoint/choice.hpp"

#include <ranges>

#include "base/contains.hpp"
#include "checkpoint/file_names.hpp"

namespace trainsitter {
namespace {

// A copy of a folder, or a change to one file, shuffles times that lie closer than this.
constexpr Seconds clearly_later{60};

// The newest may be torn, and some jobs save the optimizer only every few times.
bool holds_lately(const CheckpointIndex& index, std::size_t series, bool Facts::* what) {
  constexpr std::size_t most = 24;
  const std::size_t size = index.size_of(series);
  return std::ranges::any_of(std::views::iota(size - std::min(size, most), size) | std::views::reverse,
                             [&](std::size_t at) { return index.examined({series, at}).facts.*what; });
}

bool is_among_by_products(const CheckpointIndex& index, const Checkpoint& checkpoint) {
  const Path within = checkpoint.folder().lexically_relative(index.path());
  return names_by_product(checkpoint.filename()) ||
         std::ranges::any_of(within, [](const Path& part) { return names_folder_of_by_products(part.native()); });
}

// For each place in a series, the latest time at which one before it was written.
std::vector<Time> latest_before_each(const CheckpointIndex& index, std::span<const CheckpointPlace> places) {
  std::vector<Time> times;
  Time latest;
  for (const CheckpointPlace place : places)
    times.push_back(std::exchange(latest, std::max(latest, index.at(place).written)));
  return times;
}

// Some jobs write to a few slots in turn, and then the counters in them settle it.
Seconds margin_for(const CheckpointIndex& index, CheckpointPlace place) {
  const std::optional<CheckpointName>& name = index.at(place).name;
  return index.has_true_time(place) || (name && name->step < 10) ? Seconds{0} : clearly_later;
}

// A checkpoint was left by an earlier run that got further if a good one with a lower step was written clearly later.
// Neither the step nor the time is safe alone.
std::optional<CheckpointPlace> later_and_lower(const CheckpointIndex& index, std::span<const CheckpointPlace> lower,
                                               CheckpointPlace place) {
  const auto found = std::ranges::find_if(lower | std::views::reverse, [&](CheckpointPlace other) {
    const Seconds later = index.at(other).written - index.at(place).written;
    const bool is_further = later > margin_for(index, place) &&
                            (later > clearly_later || index.has_true_time(place) ||
                             index.examined(other).facts.counters > index.examined(place).facts.counters);
    return is_further && index.report(other).good;
  });
  return found.base() == lower.begin() ? std::nullopt : std::optional{*found};
}

std::optional<CheckpointPlace> newest_in_series(CheckpointIndex& index, std::size_t series,
                                                const Inspection& inspection, const Acceptance& is_fit) {
  const std::vector<CheckpointPlace> places = index.places_in(series);
  const std::vector<Time> latest_before = latest_before_each(index, places);
  const auto is_left_over = [&](std::size_t at) {
    if (latest_before[at] <= index.at(places[at]).written + margin_for(index, places[at])) return false;
    // The checkpoint that shows others to be an earlier run's must itself be sound.
    while (const auto witness = later_and_lower(index, std::span{places}.first(at), places[at])) {
      index.verify(*witness, inspection);
      if (index.report(*witness).good) return true;
    }
    return false;
  };
  for (const bool takes_earlier_runs : {false, true}) {
    for (std::size_t at = places.size(); at-- > 0;) {
      if ((takes_earlier_runs || !is_left_over(at)) && is_fit(index.report(places[at]))) return places[at];
    }
  }
  return std::nullopt;
}

std::optional<std::int64_t> known_step(const CheckpointReport& report) {
  return report.stored_step ? report.stored_step : (report.counts_epochs ? std::nullopt : report.step);
}

// Lightning and timm number only the best few, and keep the current state in a file without a number.
bool replaces_numbered(const CheckpointIndex& index, CheckpointPlace own, CheckpointPlace numbered) {
  const Checkpoint& one = index.at(own);
  const Checkpoint& other = index.at(numbered);
  const bool is_current =
      index.examined(own).facts.has_optimizer || (names_last(one.filename()) && one.folder() == other.folder());
  return is_current && one.written > other.written + CheckpointIndex::settle_time &&
         one.bytes() >= other.bytes() / 10 * 9;
}

bool is_newer(const CheckpointIndex& index, CheckpointPlace a, CheckpointPlace b) {
  const Checkpoint& left = index.at(a);
  const Checkpoint& right = index.at(b);
  if (left.folder() == right.folder() && abs(left.written - right.written) < clearly_later) {
    const CheckpointReport of_left = index.report(a);
    const CheckpointReport of_right = index.report(b);
    const auto steps = std::pair{known_step(of_left), known_step(of_right)};
    if (steps.first && steps.second && steps.first != steps.second) return steps.first > steps.second;
    if (of_left.counts_epochs && of_right.counts_epochs && of_left.step != of_right.step)
      return of_left.step > of_right.step;
    if (names_best(left.filename()) != names_best(right.filename())) return names_best(right.filename());
    if (!left.name && !right.name && names_last(left.filename()) != names_last(right.filename()))
      return names_last(left.filename());
  }
  if (left.name.has_value() == right.name.has_value()) return left.written > right.written;
  return left.name ? !replaces_numbered(index, b, a) : replaces_numbered(index, a, b);
}

std::optional<CheckpointPlace> newest_of(CheckpointIndex& index, std::span<const std::size_t> all_series,
                                         const Inspection& inspection, const Acceptance& is_fit) {
  while (true) {
    std::optional<CheckpointPlace> best;
    for (const std::size_t series : all_series) {
      const auto place = newest_in_series(index, series, inspection, is_fit);
      if (place && (!best || is_newer(index, *place, *best))) best = place;
    }
    if (!best || index.examined(*best).depth >= inspection.depth) return best;
    index.verify(*best, inspection);
  }
}

std::vector<std::size_t> series_of_top_purpose(const CheckpointIndex& index) {
  std::map<Purpose, std::vector<std::size_t>> by_purpose;
  for (std::size_t series = 0; series < index.series_count(); ++series) {
    if (!index.places_in(series).empty()) by_purpose[purpose_of(index, series)].push_back(series);
  }
  if (by_purpose.empty()) return {};
  std::vector<std::size_t> top = by_purpose.rbegin()->second;
  // What belongs with weights is nothing without them.
  std::erase_if(top, [&](std::size_t series) {
    const Checkpoint& first = index.at({series, 0});
    if (by_purpose.rbegin()->first == Purpose::unknown && (first.is_folder || index.is_shallow())) return true;
    if (first.is_folder) return false;
    return is_companion(first.filename()) && !holds_lately(index, series, &Facts::has_parameters);
  });
  return top;
}

}  // namespace

Purpose purpose_of(const CheckpointIndex& index, std::size_t series) {
  const Checkpoint& last = index.at({series, index.size_of(series) - 1});
  const bool has_optimizer = holds_lately(index, series, &Facts::has_optimizer);
  if (is_among_by_products(index, last) && !has_optimizer) return Purpose::by_product;
  // "step_500/" may hold only samples.
  const auto lacks_weights = [&](std::size_t at) { return index.examined({series, at}).facts.lacks_weights; };
  if (last.is_folder && !names_checkpoint(last.filename()) &&
      std::ranges::all_of(std::views::iota(std::size_t{0}, index.size_of(series)) | std::views::reverse, lacks_weights))
    return Purpose::unknown;
  if (last.is_folder || holds_lately(index, series, &Facts::has_parameters)) return Purpose::resuming;
  // Where nobody has named the folder, a name is not enough for a file that shows what it holds.
  if (index.is_shallow() && !has_optimizer && holds_lately(index, series, &Facts::has_index)) return Purpose::unknown;
  // "graph_7.pt" may be one of a data set, unless it holds what a model does.
  const bool says_so = last.name ? last.name->says_what_it_is : names_checkpoint(last.filename());
  return (says_so || has_optimizer) && !is_companion(last.filename()) ? Purpose::resuming : Purpose::unknown;
}

std::vector<std::size_t> main_series(const CheckpointIndex& index) {
  std::vector<std::size_t> found = series_of_top_purpose(index);
  const auto has_optimizer = [&](std::size_t series) { return holds_lately(index, series, &Facts::has_optimizer); };
  // One that is torn does not show what it holds.
  const auto shows_none = [&](std::size_t series) {
    return !has_optimizer(series) && index.examined({series, index.size_of(series) - 1}).outcome;
  };
  if (std::ranges::any_of(found, has_optimizer)) std::erase_if(found, shows_none);
  return found;
}

std::optional<CheckpointPlace> choose_checkpoint(CheckpointIndex& index, const Inspection& inspection,
                                                 const Acceptance& accepts) {
  const std::vector<std::size_t> series = main_series(index);
  const auto is_accepted = [&](const CheckpointReport& report) { return !accepts || accepts(report); };
  if (const auto good =
          newest_of(index, series, inspection, [&](const auto& one) { return one.good && is_accepted(one); }))
    return good;
  return newest_of(index, series, inspection, [&](const auto& one) { return one.is_sound() && is_accepted(one); });
}

std::vector<CheckpointReport> reports_of(const CheckpointIndex& index, std::span<const CheckpointPlace> places) {
  std::vector<CheckpointReport> reports;
  reports.reserve(places.size());
  for (const CheckpointPlace place : places) reports.push_back(index.report(place));
  return reports;
}

CheckpointSurvey survey_of(const CheckpointIndex& index, const std::optional<CheckpointPlace>& chosen,
                           std::size_t most) {
  CheckpointSurvey survey{.time = steady_now(), .folder = index.main_folder()};
  for (const CheckpointPlace place : index.places()) {
    ++survey.count;
    survey.bytes += index.at(place).bytes();
  }
  std::vector<CheckpointPlace> lasts;
  for (const std::size_t series : main_series(index))
    lasts.push_back(std::ranges::max(index.places_in(series), {}, [&](auto one) { return index.at(one).written; }));
  if (lasts.empty()) return survey;
  const CheckpointPlace last = std::ranges::max(lasts, {}, [&](CheckpointPlace one) {
    const Checkpoint& checkpoint = index.at(one);
    return std::tuple{checkpoint.name.has_value(), !names_best(checkpoint.filename()), checkpoint.written};
  });
  const std::vector<CheckpointPlace> places = index.places_in(last.series);
  const std::vector<Time> latest_before = latest_before_each(index, places);
  std::vector<CheckpointPlace> current;
  for (std::size_t at = places.size(); at-- > 0 && current.size() < most;) {
    const bool may_be_left = latest_before[at] > index.at(places[at]).written + margin_for(index, places[at]);
    if (!may_be_left || !later_and_lower(index, std::span{places}.first(at), places[at])) current.push_back(places[at]);
  }
  std::ranges::reverse(current);
  for (const CheckpointPlace other : lasts) {
    // A later "last.ckpt" that is bad.
    if (!index.at(other).name && other != last && other != chosen && !index.examined(other).outcome &&
        index.at(other).written >= index.at(last).written)
      current.push_back(other);
  }
  if (chosen && !contains(current, *chosen)) {
    const bool is_later = index.at(*chosen).written >= index.at(current.front()).written;
    current.insert(is_later ? current.end() : current.begin(), *chosen);
  }
  survey.current = reports_of(index, current);
  return survey;
}

}  // namespace trainsitter

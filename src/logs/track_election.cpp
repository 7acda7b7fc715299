#include "logs/track_election.hpp"

#include <fmt/format.h>

#include "logs/metric_names.hpp"
#include "logs/vocabulary.hpp"

namespace trainsitter {
namespace {

constexpr std::size_t max_candidates = 32;
constexpr std::size_t max_backlog = 1024;
constexpr double lead_needed = 1.3;
// A track that goes on this long while the leader is silent is the run's next stage.
constexpr std::int64_t readings_to_succeed = 200;

std::string key_of(const Layout& layout) {
  return fmt::format("{}|{}|{}|{:d}{:d}{:d}{:d}", layout.loss_name, layout.counter_name,
                     static_cast<int>(layout.counter), layout.bar, layout.epoch != no_slot, layout.summary,
                     layout.closing);
}

double weight_of(const Layout& layout) {
  double weight = layout.loss == no_slot ? 1 : layout.loss_fit;
  if (layout.count != no_slot) {
    weight *= layout.bar ? 1.4 : 2;
  } else if (layout.epoch != no_slot) {
    weight *= 1.4;
  }
  if (layout.loss != no_slot && layout.grad_norm != no_slot) weight *= 1.1;
  if (layout.summary) weight *= 0.6;
  return layout.closing ? weight / 100 : weight;
}

}  // namespace

Candidate& TrackElection::candidate_for(Layout& layout, bool counters_agree) {
  Layout::Notes& notes = layout.notes;
  if (notes.track_id == 0 || candidates_[notes.track_place]->id != notes.track_id) {
    notes.track_place = place_for(key_of(layout), layout, counters_agree);
    notes.track_id = candidates_[notes.track_place]->id;
    notes.targets.reset();
  }
  Candidate& candidate = *candidates_[notes.track_place];
  if (layout.second_count != no_slot)
    candidate.twin_counter_name = counters_agree ? layout.second_counter_name : std::string_view{};
  return candidate;
}

bool TrackElection::is_full() const { return candidates_.size() >= max_candidates; }

std::size_t TrackElection::place_for(const std::string& key, const Layout& layout, bool counters_agree) {
  auto place = std::ranges::find_if(candidates_, [&](const auto& candidate) { return candidate->key == key; });
  // A line that was cut short may have kept only one of two counters.
  if (place == candidates_.end() && layout.counter >= CounterKind::step && !layout.summary) {
    place = std::ranges::find_if(candidates_, [&](const auto& other) {
      return other->choice.field == layout.loss_name && other->choice.on_bar == layout.bar &&
             (other->twin_counter_name == layout.counter_name ||
              (counters_agree && other->counter_name == layout.second_counter_name));
    });
  }
  if (place == candidates_.end()) {
    if (!is_full()) {
      place = candidates_.emplace(place);
    } else {
      place = std::ranges::min_element(candidates_, {}, [&](const auto& candidate) {
        return std::tuple{candidate.get() == leader_, candidate->readings(), candidate->id};
      });
      place->reset();
    }
    *place = nominate(key, layout);
  }
  return static_cast<std::size_t>(place - candidates_.begin());
}

std::unique_ptr<Candidate> TrackElection::nominate(const std::string& key, const Layout& layout) {
  auto candidate = std::make_unique<Candidate>(static_cast<TrackListener&>(*this));
  candidate->id = ++nominations_;
  candidate->key = key;
  candidate->weight = weight_of(layout);
  candidate->has_counter = layout.count != no_slot || layout.epoch != no_slot;
  candidate->has_grad_norm = layout.grad_norm != no_slot;
  candidate->counter_name = layout.counter_name;
  const bool has_loss = layout.loss != no_slot;
  candidate->standing = has_loss ? (layout.loss_fit >= partial_loss_fit ? 2 : 1) : 0;
  // One line may be a setting or a remark, unless it is plainly a reading.
  const bool plain = has_loss && (candidate->has_counter || layout.loss_fit >= averaged_loss_fit);
  candidate->readings_needed = plain ? 1 : 3;
  candidate->may_be_chatter = !plain && !layout.keyed && !layout.has_metric;

  const std::string name = has_loss ? layout.loss_name : "step";
  const auto is_taken = [&](const std::string& series) {
    return std::ranges::any_of(candidates_, [&](const auto& other) { return other && other->choice.series == series; });
  };
  std::string series = name;
  for (int copy = 2; has_loss && is_taken(series); ++copy) series = fmt::format("{} ({})", name, copy);
  // Beyond a few hundred tracks the log is noise, and must not grow the table without end.
  constexpr std::uint64_t most_named = 512;
  if (nominations_ > most_named && !series_.intern(series)) series = "loss (other)";
  candidate->series = series_.intern_essential(series);
  candidate->choice = {.field = printable(layout.loss_name),
                       .series = series_.name(candidate->series),
                       .wanders = layout.wanders,
                       .beside_reward = layout.beside_reward,
                       .on_bar = layout.bar};
  return candidate;
}

void TrackElection::record(std::int64_t index, std::optional<Time> time, std::span<const SeriesValue> values) {
  store(index, time, values);
  tell_metrics(values);
}

void TrackElection::store(std::int64_t index, std::optional<Time> time, std::span<const SeriesValue> values) {
  for (const SeriesValue& point : values) series_.add(point, index);
  if (series_listener_) series_listener_(index, time, values);
}

void TrackElection::tell_metrics(std::span<const SeriesValue> values) {
  const auto says_something = [](const Metric& metric) {
    return metric.role != MetricRole::none || metric.goal_fit > 0;
  };
  while (metrics_.size() < series_.all().size())
    has_metrics_ |= says_something(metrics_.emplace_back(metric_of(series_.all()[metrics_.size()].name, options_)));
  if (!has_metrics_) return;
  for (const auto& [series, value] : values) {
    if (says_something(metrics_[series])) sink_.on_metric(metrics_[series], value);
  }
}

void TrackElection::on_track_reading(Track& track, const Reading& reading, std::span<const SeriesValue> values) {
  auto& candidate = static_cast<Candidate&>(track);
  if (candidate.may_be_chatter && candidate.readings() < candidate.readings_needed) {
    candidate.held_values.emplace_back(values.begin(), values.end());
    return consider(candidate, reading);
  }
  for (std::size_t at = 0; at < candidate.held_values.size(); ++at)
    store(candidate.backlog[at].position.index, candidate.backlog[at].time, candidate.held_values[at]);
  candidate.held_values.clear();
  store(reading.position.index, reading.time, values);
  if (&candidate == leader_) {
    last_index_ = reading.position.index;
    for (const auto& other : candidates_) other->readings_unanswered = 0;
    sink_.on_reading(reading);
  } else {
    consider(candidate, reading);
  }
  tell_metrics(values);
}

void TrackElection::on_track_extras(const Reading& reading, std::span<const SeriesValue> values) {
  std::vector<SeriesValue> extras;
  std::ranges::copy_if(values, std::back_inserter(extras), [&](const SeriesValue& point) {
    const SeriesSummary& series = series_.all()[point.series];
    return series.points == 0 || series.last_index != reading.position.index;
  });
  if (!extras.empty()) record(reading.position.index, reading.time, extras);
}

void TrackElection::consider(Candidate& challenger, const Reading& reading) {
  if (challenger.backlog.size() < max_backlog) challenger.backlog.push_back(reading);
  ++challenger.readings_unanswered;
  if (challenger.readings() < challenger.readings_needed) return;

  bool continues = false;
  if (leader_ != nullptr && challenger.standing <= leader_->standing) {
    if (challenger.standing < leader_->standing) return;
    const auto score = [](const Candidate& c) { return c.weight * static_cast<double>(c.readings()); };
    constexpr std::int64_t established = 10;
    const bool leader_has_ended =
        challenger.readings_unanswered == challenger.readings() && leader_->readings() >= established;
    const bool succeeds = challenger.readings_unanswered >= readings_to_succeed && leader_->readings() >= established &&
                          challenger.weight * lead_needed >= leader_->weight;
    if (!succeeds && score(challenger) <= lead_needed * score(*leader_)) return;
    continues = succeeds || leader_has_ended;
  }
  // Without all its readings at hand, a track can only carry on from here.
  const bool whole = std::cmp_equal(challenger.backlog.size(), challenger.readings());
  if (!whole) challenger.backlog = {reading};

  leader_ = &challenger;
  last_index_ = reading.position.index;
  challenger.choice.continues = continues || !whole;
  sink_.on_loss_chosen(challenger.choice);
  for (const Reading& earlier : challenger.backlog) sink_.on_reading(earlier);
}

}  // namespace trainsitter

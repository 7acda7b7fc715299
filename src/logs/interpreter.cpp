#include "logs/interpreter.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/contains.hpp"
#include "logs/vocabulary.hpp"

namespace trainsitter {
namespace {

inline std::optional<double> value_in(Slot slot, std::span<const double> values) {
  return slot == no_slot ? std::nullopt : std::optional{values[slot]};
}

inline std::optional<double> amount_in(Slot slot, std::span<const double> values, double least) {
  constexpr double most = 1e15;
  return slot != no_slot && values[slot] >= least && values[slot] <= most ? std::optional{values[slot]} : std::nullopt;
}

inline std::optional<std::int64_t> count_in(Slot slot, std::span<const double> values, double least, double scale = 1) {
  const auto amount = amount_in(slot, values, least);
  return amount ? std::optional{static_cast<std::int64_t>(std::min(*amount * scale, 1e15))} : std::nullopt;
}

inline std::optional<Seconds> seconds_in(const TimeSlot& time, std::span<const double> values) {
  const auto amount = amount_in(time.slot, values, 0);
  return amount ? std::optional{Seconds{*amount * time.scale}} : std::nullopt;
}

}  // namespace

Interpreter::Interpreter(ReadOptions options, ReadingSink& sink)
    : options_{std::move(options)}, sink_{sink}, election_{series_, sink, options_} {
  totals_.steps_by_user = options_.total_steps;
}

void Interpreter::take(Layout& layout, std::span<const double> values, std::optional<int> rank) {
  if (!layout.bar && (layout.loss != no_slot || layout.validation_loss != no_slot)) release_waiting();
  note_totals(layout, values);
  read_counters(layout, values);
  read_times(layout, values);
  sample_.rank = rank;
  if (const auto named = amount_in(layout.rank, values, 0); named && *named < 1e6)
    sample_.rank = static_cast<int>(*named);
  if (layout.bar && !layout.foreign_bar && !layout.validation && layout.loss == no_slot) note_bar();
  if (layout.counts_whole_run) whole_run_bar_ = sample_.counters;

  const bool has_place = layout.count != no_slot || layout.epoch != no_slot;
  if (under_validation_heading_ && (has_place || layout.loss != no_slot || layout.validation_loss != no_slot)) {
    under_validation_heading_ = false;
    if (!has_place && layout.loss != no_slot && !meaning_of(layout.loss_name).training) {
      record_side_values(layout, values, election_.last_index(), "val/");
      return note_validation(values[layout.loss]);
    }
  }
  if (layout.closing) take_closing_line(layout, values);
  if (!layout.nulls.empty()) take_null_loss(layout, values);
  if (layout.loss != no_slot || shows_bare_steps(layout)) {
    take_reading(layout, values);
  } else if (shows_skipped_step(layout, values)) {
    take_skipped_step(layout, values);
  } else {
    take_other(layout, values);
  }
  if (layout.validation_loss != no_slot) note_validation(values[layout.validation_loss]);
}

void Interpreter::take_text(std::string_view line, std::optional<int> rank) {
  if ((waiting_ != nullptr || !unmatched_.empty()) && contains_any(line, {"Traceback", "rror"})) {
    release_waiting();
    match_redraws(true);
  }
  if (const Cue cue = cue_of_heading(line); cue != Cue::none)
    under_validation_heading_ = cue == Cue::validation && election_.leader() != nullptr;
  sink_.on_text(line, rank);
}

void Interpreter::note_totals(const Layout& layout, std::span<const double> values) {
  if (const auto steps = count_in(layout.declared_steps, values, 1, layout.declared_steps_scale);
      steps && static_cast<double>(*steps) == values[layout.declared_steps] * layout.declared_steps_scale &&
      layout.declared_steps_fit >= declared_steps_fit_) {
    // Of two in one header, the smaller is likely that of the evaluation.
    const std::int64_t readings = election_.leader() != nullptr ? election_.leader()->readings() : 0;
    const bool same_header =
        std::exchange(readings_at_total_, readings) == readings && layout.declared_steps_fit == declared_steps_fit_;
    const auto total = same_header ? std::max(totals_.steps, steps) : steps;
    if (std::exchange(totals_.steps, total) != total) sink_.on_total_steps(*total);
    declared_steps_fit_ = layout.declared_steps_fit;
  }
  if (layout.epoch == no_slot) {
    if (const auto epochs = amount_in(layout.total_epochs, values, 0.001)) totals_.epochs = epochs;
  }
}

void Interpreter::read_counters(const Layout& layout, std::span<const double> values) {
  Counters& counters = sample_.counters;
  counters.kind = layout.counter;
  counters.count = count_in(layout.count, values, 0, layout.count_scale);
  counters.count_total = count_in(layout.count_total, values, 1, layout.total_scale);
  if (layout.epoch == no_slot) {
    counters.epoch = heading_.epoch;
    counters.total_epochs = heading_.total_epochs;
    return;
  }
  counters.epoch = amount_in(layout.epoch, values, 0);
  counters.total_epochs = amount_in(layout.total_epochs, values, 1);
  if (!layout.validation && !layout.summary && (layout.columns.empty() || layout.bar || counters.total_epochs))
    heading_ = counters;
}

void Interpreter::read_times(const Layout& layout, std::span<const double> values) {
  sample_.time = clock_.read(layout.stamp, values);
  if (arrival_ && !(layout.keyed && sample_.time)) sample_.time = arrival_;
  sample_.elapsed = arrival_ ? std::nullopt : seconds_in(layout.elapsed, values);
  sample_.step_time = seconds_in(layout.step_time, values);
  if (const auto rate = amount_in(layout.step_rate, values, 1e-9)) sample_.step_time = Seconds{1 / *rate};
}

std::optional<SeriesId> Interpreter::series_for(std::string_view name) {
  const auto series = series_.intern(name);
  if (!series) remark(fmt::format("Only the first {} series are kept.", with_commas(SeriesTable::max_series)));
  return series;
}

void Interpreter::read_values(Layout& layout, std::span<const double> values, const Candidate* candidate) {
  auto& targets = layout.notes.targets;
  if (!targets) {
    targets.emplace();
    for (const Layout::Column& column : layout.columns) {
      if (const auto series = column.slot == layout.loss ? std::nullopt : series_for(column.name))
        targets->push_back({column.slot, *series});
    }
  }
  std::vector<SeriesValue>& points = sample_.values;
  points.resize(targets->size() + (candidate != nullptr ? 1 : 0));
  SeriesValue* point = points.data();
  if (candidate != nullptr) *point++ = {candidate->series, values[layout.loss != no_slot ? layout.loss : layout.count]};
  for (const auto& target : *targets) *point++ = {target.series, values[target.slot]};

  if (candidate != nullptr && sample_.counters.epoch) {
    if (!epoch_series_) epoch_series_ = series_.intern_essential("epoch");
    points.push_back({*epoch_series_, *sample_.counters.epoch});
  }
}

void Interpreter::note_bar() {
  if (!sample_.counters.count) return;
  if (sample_.counters.count == sample_.counters.count_total &&
      (!longest_full_bar_ || sample_.elapsed > longest_full_bar_->elapsed))
    longest_full_bar_ = {sample_.counters, sample_.elapsed};
  StepResolver before = resolver_;
  resolver_.note_bar({sample_.counters, sample_.elapsed, sample_.step_time});
  if (two_streams_ && arrival_ && resolver_.bar_is_fresh()) {
    redraws_.note_redraw(*sample_.counters.count, sample_.counters.count_total, *arrival_);
    match_redraws(false);
  }
  if (waiting_ == nullptr) return;
  if (resolver_.bar_is_fresh()) return release_waiting();
  // The reading was printed past the bar and not through it, so the bar before it was current.
  resolver_ = before;
  release_waiting();
  resolver_.note_bar({sample_.counters, sample_.elapsed, sample_.step_time});
}

void Interpreter::note_validation(double loss) {
  // Bars go on showing the last one.
  if (last_validation_loss_ == loss) return;
  last_validation_loss_ = loss;
  sink_.on_validation_loss(loss);
}

bool Interpreter::shows_bare_steps(const Layout& layout) const {
  const Candidate* const leader = election_.leader();
  if (layout.count == no_slot || layout.validation || options_.loss || (leader != nullptr && leader->standing > 0)) {
    return false;
  }
  if (!layout.bar) return layout.names_a_step() || layout.epoch != no_slot;
  // A bar without a label could be counting anything.
  const auto total = sample_.counters.count_total;
  return !layout.foreign_bar &&
         (layout.labelled_bar || (total && (total == totals_.steps || total == totals_.steps_by_user)));
}

void Interpreter::take_reading(Layout& layout, std::span<const double> values) {
  if (layout.notes.track_id == 0 || layout.loss != no_slot) release_waiting();
  // A new kind of line may take the place of the track that is waiting.
  if (!unmatched_.empty() && election_.is_full()) match_redraws(true);
  layout.wanders |= options_.loss_wanders;
  Candidate& candidate = election_.candidate_for(
      layout, layout.second_count != no_slot && values[layout.second_count] == values[layout.count]);
  candidate.null_losses.note_number();
  follows_evaluated_batch_ = false;
  if (layout.counter == CounterKind::fraction && !layout.bar && sample_.counters.count && !sample_.counters.epoch) {
    if (const auto second = count_in(layout.count_total, values, 0))
      candidate.epoch_before_slash.correct(sample_.counters, *second);
  }
  if (whole_run_bar_ && !totals_.steps && layout.counter >= CounterKind::step && sample_.counters.count > 1 &&
      whole_run_bar_->count && std::abs(*whole_run_bar_->count - *sample_.counters.count) <= 1)
    totals_.steps = whole_run_bar_->count_total;
  sample_.loss = value_in(layout.loss, values);
  sample_.grad_norm = sample_.loss ? value_in(layout.grad_norm, values) : std::nullopt;
  sample_.wording = &layout;
  sample_.bar = layout.bar;
  sample_.own_count = layout.counter >= CounterKind::fraction && !layout.repeats_count && sample_.counters.count;
  read_values(layout, values, &candidate);
  if (layout.loss == no_slot && !layout.bar && sample_.counters.count) resolver_.note_step_line(sample_.counters);

  const bool borrows = layout.count == no_slot && (layout.epoch == no_slot || layout.keyed);
  if (borrows && two_streams_ && arrival_ && layout.keyed && resolver_.has_seen_bar()) {
    if (unmatched_of_ != &candidate) match_redraws(true);
    unmatched_of_ = &candidate;
    unmatched_.push_back({sample_, resolver_, *arrival_});
    constexpr std::size_t most_unmatched = 256;
    match_redraws(unmatched_.size() > most_unmatched);
  } else if (borrows && resolver_.should_wait_for_bar(candidate)) {
    waiting_ = &candidate;
    waiting_sample_ = sample_;
    waiting_is_keyed_ = layout.keyed;
  } else {
    if (borrows) resolver_.resolve(candidate, sample_, layout.keyed);
    place(candidate, sample_);
  }
  report_other_losses(layout, values, candidate);
}

void Interpreter::place(Candidate& candidate, const Sample& sample) {
  const Move move = candidate.take(sample, totals_);
  if (move == Move::same) return;
  const Candidate* const leader = election_.leader();
  const bool leads = &candidate == leader;
  if (leads || (candidate.has_counter && (candidate.standing > 0 || leader == nullptr))) {
    clock_.mark_progress();
    if (!leads || sample.bar) sink_.on_work(leads && move != Move::aside ? Work::training_bar : Work::other);
  }
}

void Interpreter::report_other_losses(const Layout& layout, std::span<const double> values,
                                      const Candidate& candidate) {
  // A finite total vouches for its parts, of which one may be NaN for lack of samples.
  const Candidate* const leader = election_.leader();
  const bool leads = &candidate == leader;
  if (layout.loss_fit >= averaged_loss_fit || leader == nullptr || !(leads || candidate.has_counter)) return;
  for (const Layout::Column& column : layout.columns) {
    if (column.is_training_loss && !std::isfinite(values[column.slot]) && !(leads && column.slot == layout.loss)) {
      return sink_.on_other_loss_not_finite(printable(column.name), values[column.slot]);
    }
  }
}

// Megatron leaves the loss out of its line while the gradients overflow, which may be for good.
bool Interpreter::shows_skipped_step(const Layout& layout, std::span<const double> values) const {
  const Candidate* const leader = election_.leader();
  return layout.grad_norm != no_slot && !std::isfinite(values[layout.grad_norm]) && layout.names_a_step() &&
         leader != nullptr && leader->has_grad_norm && leader->counter_name == layout.counter_name;
}

void Interpreter::take_skipped_step(Layout& layout, std::span<const double> values) {
  sample_.loss.reset();
  sample_.grad_norm = values[layout.grad_norm];
  sample_.wording = &layout;
  sample_.bar = false;
  sample_.own_count = true;
  read_values(layout, values, nullptr);
  place(*election_.leader(), sample_);
}

void Interpreter::take_null_loss(const Layout& layout, std::span<const double> values) {
  Candidate* const leader = election_.leader();
  if (leader == nullptr || !layout.names_a_step() || !sample_.counters.count || layout.validation ||
      layout.loss != no_slot || layout.validation_loss != no_slot || !contains(layout.nulls, leader->choice.field))
    return;
  sink_.on_work(Work::other);
  if (std::isfinite(value_in(layout.grad_norm, values).value_or(NAN))) return;
  if (const auto first = leader->null_losses.take(*sample_.counters.count, leader->readings()))
    sink_.on_loss_null_since(*first);
}

// W&B's copy of the console keeps only the bar's last state, above all the readings.
void Interpreter::take_closing_line(const Layout& layout, std::span<const double> values) {
  const auto runtime = amount_in(layout.runtime, values, 5);
  if (!runtime || !longest_full_bar_ || !longest_full_bar_->elapsed) return;
  if (std::abs(longest_full_bar_->elapsed->count() - *runtime) < 2 + *runtime / 20)
    sink_.on_last_step(*longest_full_bar_->counters.count);
}

void Interpreter::take_other(Layout& layout, std::span<const double> values) {
  const Counters& counters = sample_.counters;
  const bool names_a_step = layout.names_a_step() && counters.count;
  if (names_a_step && !layout.validation) resolver_.note_step_line(counters);

  // A counter in a line of chatter is no progress while the readings have steps of their own.
  const Candidate* const leader = election_.leader();
  const bool stands_in = names_a_step && leader != nullptr && !leader->has_counter;
  if (counters.count && (layout.bar || layout.validation || stands_in) && counters.count != last_side_count_) {
    last_side_count_ = counters.count;
    clock_.mark_progress();
    sink_.on_work(Work::other);
  }

  if (layout.columns.empty() || layout.bar) return;
  if (layout.validation && layout.counter == CounterKind::fraction && counters.count_total)
    return take_evaluated_batch(layout, values);
  // "* Acc@1 64.0" sums up the batches before it.
  if (std::exchange(follows_evaluated_batch_, false) && !layout.validation && layout.count == no_slot &&
      layout.epoch == no_slot)
    return record_side_values(layout, values, election_.last_index(), "val/");
  const std::int64_t index = names_a_step ? *counters.count : election_.last_index();
  if (layout.keyed && (names_a_step || layout.epoch != no_slot)) {
    read_values(layout, values, nullptr);
    election_.record(index, sample_.time, sample_.values);
  } else if (leader != nullptr || names_a_step || layout.epoch != no_slot || layout.validation_loss != no_slot) {
    record_side_values(layout, values, index);
  }
}

// One batch says little. Only the last one's means are those of the whole evaluation.
void Interpreter::take_evaluated_batch(const Layout& layout, std::span<const double> values) {
  follows_evaluated_batch_ = true;
  if (sample_.counters.count < *sample_.counters.count_total - 1) return;
  sample_.values.clear();
  for (const Layout::Column& column : layout.columns) {
    if (const auto series = column.is_metric && column.mean_so_far != no_slot ? series_for(column.name) : std::nullopt)
      sample_.values.push_back({*series, values[column.mean_so_far]});
  }
  if (!sample_.values.empty()) election_.record(election_.last_index(), sample_.time, sample_.values);
}

void Interpreter::record_side_values(const Layout& layout, std::span<const double> values, std::int64_t index,
                                     const std::string& group) {
  sample_.values.clear();
  for (const Layout::Column& column : layout.columns) {
    SideValues::Answer answer{.is_series = column.is_metric};
    if (!column.is_metric && (!column.may_be_prose || layout.names_a_step()))
      answer = side_values_.take(group + column.name, {index, values[column.slot]});
    const auto series = answer.is_series ? series_for(group + column.name) : std::nullopt;
    if (!series) continue;
    if (const auto& first = answer.held_back)
      election_.record(first->index, sample_.time, std::array{SeriesValue{*series, first->value}});
    sample_.values.push_back({*series, values[column.slot]});
  }
  if (!sample_.values.empty()) election_.record(index, sample_.time, sample_.values);
}

void Interpreter::release_waiting() {
  if (waiting_ == nullptr) return;
  Candidate& candidate = *std::exchange(waiting_, nullptr);
  resolver_.resolve(candidate, waiting_sample_, waiting_is_keyed_);
  place(candidate, waiting_sample_);
}

void Interpreter::match_redraws(bool gives_up) {
  for (; !unmatched_.empty(); unmatched_.pop_front()) {
    auto& [sample, resolver, arrival] = unmatched_.front();
    if (const auto count = redraws_.take(*arrival_)) {
      sample.counters.kind = CounterKind::global;
      sample.counters.count = count;
      sample.counters.count_total = redraws_.total();
    } else if (gives_up) {
      resolver.resolve(*unmatched_of_, sample, true);
    } else {
      return;
    }
    place(*unmatched_of_, sample);
  }
}

bool Interpreter::still_awaits_redraws(Time now) {
  // On a busy machine one stream can be well behind the other. A NaN is news that must not wait that long.
  const auto is_overdue = [&](const Unmatched& reading) {
    const bool is_finite =
        std::isfinite(reading.sample.loss.value_or(0)) && std::isfinite(reading.sample.grad_norm.value_or(0));
    return now - reading.arrival >= Seconds{is_finite ? 2 : 0.2};
  };
  match_redraws(std::ranges::any_of(unmatched_, is_overdue));
  return !unmatched_.empty();
}

void Interpreter::settle() {
  release_waiting();
  election_.for_each([](Track& track) { track.release_bar_if_not_finite(); });
}

void Interpreter::finish() {
  match_redraws(true);
  release_waiting();
  election_.for_each([](Track& track) { track.release_bar(); });
}

void Interpreter::expect_repeats() {
  election_.for_each([](Track& track) { track.expect_repeats(); });
}

void Interpreter::remark(const std::string& text) {
  constexpr std::size_t most = 32;
  if (remarks_.size() < most && !contains(remarks_, text)) remarks_.push_back(text);
}

}  // namespace trainsitter

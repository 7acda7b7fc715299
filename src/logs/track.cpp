#include "logs/track.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace trainsitter {
namespace {

bool is_broken(std::optional<double> loss) { return loss && !std::isfinite(*loss); }

bool same_number(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }
bool same_loss(std::optional<double> a, std::optional<double> b) { return a && b ? same_number(*a, *b) : a == b; }

bool same_values(std::span<const SeriesValue> a, std::span<const SeriesValue> b) {
  return std::ranges::equal(a, b, same_number, &SeriesValue::value, &SeriesValue::value);
}

}  // namespace

Move Track::take(const Sample& sample, const DeclaredTotals& totals) {
  if (skips_as_repeat(sample)) return Move::same;
  // A new bar starts out with the last bar's loss, or with NaN for none.
  const bool untouched_bar = sample.bar && sample.counters.count == 0;
  if (untouched_bar && (same_loss(sample.loss, reading_.loss) || is_broken(sample.loss))) return Move::same;

  const Move move = counter_.classify(sample.counters);
  if (move == Move::aside) return move;
  if (move == Move::same && sample.bar) {
    redraw(sample);
    return move;
  }
  if (is_copy(sample, move)) {
    ++copies_;
    if (move == Move::same && sample.own_count && sample.rank == leading_rank_) return take_another_row(sample);
    // Another rank's loss is not a new reading, but its NaN must not be missed.
    if (is_broken(sample.loss) && !is_broken(reading_.loss)) redraw(sample);
    return Move::same;
  }

  release_bar();
  counter_.advance(sample.counters, move, totals, reading_.position);
  reading_.rewound = move == Move::back;
  if (sample.time && has_stamps_ == true) {
    reading_.time.emplace(*sample.time);
  } else {
    reading_.time = time_of(sample, move);
  }
  reading_.from_bar = bar_held_ = sample.bar;
  leading_rank_ = sample.rank;
  last_wording_ = sample.wording;
  width_ = sample.values.size();
  fill(sample);
  if (!bar_held_) emit(sample.values);
  return move == Move::same ? Move::forward : move;
}

bool Track::skips_as_repeat(const Sample& sample) {
  if (samples_ == 0) first_loss_ = sample.loss;
  if (std::exchange(first_sample_after_rewrite_, false)) {
    skipping_repeats_ = same_loss(sample.loss, first_loss_);
    repeats_seen_ = 0;
    if (!skipping_repeats_) {
      first_loss_ = sample.loss;
      samples_ = 0;
    }
  }
  if (skipping_repeats_ && repeats_seen_++ < samples_) return true;
  skipping_repeats_ = false;
  ++samples_;
  return false;
}

bool Track::is_copy(const Sample& sample, Move move) const {
  if (move == Move::forward || move == Move::next_epoch) return false;
  // Ranks that print without labels show as many copies, and may run a little apart.
  constexpr double widest_lag = 8;
  const bool close_behind = counter_.readings_behind(sample.counters) <= widest_lag;
  if (sample.rank != leading_rank_ && sample.rank && leading_rank_ && sample.counters.count != 0) {
    if (move == Move::same || close_behind) return true;
  }
  if (move == Move::back) return sample.counters.count && close_behind && copies_ > 0 && copies_ * 4 >= readings_;
  if (sample.own_count) return true;
  if (sample.counters.kind == CounterKind::bare && same_loss(sample.loss, reading_.loss)) return true;
  const bool has_no_place = !sample.counters.count && !sample.counters.epoch;
  return same_values(sample.values, last_values_) && !(has_no_place && sample.wording == last_wording_);
}

// A row like the last with another loss is of a micro-batch, or of a rank that prints without a label. One with other
// fields is a summary, and only adds those.
Move Track::take_another_row(const Sample& sample) {
  const bool is_alike = sample.values.size() == width_;
  if (!is_alike) listener_->on_track_extras(reading_, sample.values);
  const bool is_news =
      is_alike ? !same_loss(sample.loss, reading_.loss) : is_broken(sample.loss) && !is_broken(reading_.loss);
  if (sample.loss && is_news) {
    fill(sample);
    reading_.is_another_row = !bar_held_;
    if (!bar_held_) emit(sample.values);
  }
  return Move::same;
}

void Track::redraw(const Sample& sample) {
  if (bar_held_) {
    if (!is_broken(reading_.loss) || readings_ == 0) fill(sample);
  } else if (is_broken(sample.loss) && !is_broken(reading_.loss)) {
    fill(sample);
    emit(sample.values);
  }
}

void Track::fill(const Sample& sample) {
  reading_.loss = sample.loss;
  reading_.grad_norm = sample.grad_norm;
  reading_.stated_step_time = sample.step_time;
  if (bar_held_ || !sample.own_count) last_values_ = sample.values;
}

std::optional<Time> Track::time_of(const Sample& sample, Move move) {
  if (!has_stamps_) has_stamps_ = sample.time.has_value();
  if (sample.time && (*has_stamps_ || !sample.elapsed)) return sample.time;
  if (!sample.elapsed || *has_stamps_) return std::nullopt;
  if (*sample.elapsed < last_elapsed_) {
    // Within an epoch, a figure that falls is the time since the line before, and no clock.
    elapsed_accumulates_ &= move == Move::next_epoch || move == Move::back;
    elapsed_before_ += last_elapsed_;
  }
  last_elapsed_ = *sample.elapsed;
  return elapsed_accumulates_ ? std::optional{Time{elapsed_before_ + last_elapsed_}} : std::nullopt;
}

void Track::release_bar() {
  if (std::exchange(bar_held_, false)) emit(last_values_);
}

void Track::release_bar_if_not_finite() {
  if (is_broken(reading_.loss)) release_bar();
}

void Track::emit(std::span<const SeriesValue> values) {
  ++readings_;
  listener_->on_track_reading(*this, reading_, values);
  reading_.rewound = reading_.is_another_row = false;
}

}  // namespace trainsitter

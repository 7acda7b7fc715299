#include "logs/step_counter.hpp"

#include <algorithm>
#include <cmath>

namespace trainsitter {
namespace {

double whole_epochs_between(const Counters& from, const Counters& to) {
  return from.epoch && to.epoch ? std::floor(*to.epoch) - std::floor(*from.epoch) : 0;
}

bool near_its_end(const Counters& counters) {
  return counters.count_total && *counters.count >= *counters.count_total - *counters.count_total / 10;
}

// Keeps sums of absurd counters from overflowing.
std::int64_t bounded(double steps) { return static_cast<std::int64_t>(std::clamp(steps, 0.0, 1e17)); }

}  // namespace

Move StepCounter::classify(const Counters& now) const {
  if (!last_) return Move::forward;
  const Counters& last = *last_;
  const bool epoch_fell = now.epoch && last.epoch && *now.epoch < *last.epoch;
  if (!now.count || !last.count) {
    if (epoch_fell) return Move::back;
    return now.epoch == last.epoch && !now.count ? Move::same : Move::forward;
  }

  const bool count_rose = *now.count > *last.count;
  if (count_rose && now.epoch == last.epoch && now.count_total == last.count_total) return Move::forward;
  if (epoch_fell)
    return count_rose && scope_ != Scope::epoch && now.kind >= CounterKind::step ? Move::forward : Move::back;
  if (whole_epochs_between(last, now) > 0) return classify_in_later_epoch(now);
  if (now.kind == CounterKind::fraction && near_its_end(last)) {
    if (now.epoch && now.count_total != last.count_total) return Move::aside;
    if (!now.epoch && *now.count < *last.count / 2) return Move::next_epoch;
  }
  if (count_rose) return Move::forward;
  return *now.count == *last.count ? Move::same : Move::back;
}

Move StepCounter::classify_in_later_epoch(const Counters& now) const {
  if (scope_ == Scope::epoch || *now.count < *last_->count) return Move::next_epoch;
  if (*now.count > *last_->count) return Move::forward;
  const bool once_an_epoch = now.kind != CounterKind::global && (now.count_total || readings_in_epoch_ == 1);
  return once_an_epoch ? Move::next_epoch : Move::same;
}

double StepCounter::readings_behind(const Counters& now) const {
  if (!last_ || !last_->count || !now.count) return 0;
  const double steps = static_cast<double>(*last_->count - *now.count) +
                       whole_epochs_between(now, *last_) * static_cast<double>(now.count_total.value_or(0));
  return std::abs(steps) / static_cast<double>(stride_);
}

void StepCounter::advance(const Counters& now, Move move, const DeclaredTotals& totals, Position& position) {
  if (now.epoch) {
    if (!first_epoch_ || *now.epoch < *first_epoch_) first_epoch_ = now.epoch;
    fractional_epochs_ |= *now.epoch != std::floor(*now.epoch);
  }
  position.is_step = false;
  position.remaining.reset();
  position.total_steps = totals.steps_by_user ? totals.steps_by_user : totals.steps;
  position.epoch = now.epoch;
  position.total_epochs = now.total_epochs ? now.total_epochs : totals.epochs;
  if (now.count) {
    advance_count(now, move);
    place_by_count(now, totals, position);
  } else {
    place_by_epoch(now, move, position);
  }
  last_ = now;
}

void StepCounter::advance_count(const Counters& now, Move move) {
  ++readings_in_epoch_;
  if (last_ && last_->count) {
    const double epochs = whole_epochs_between(*last_, now);
    const auto epoch_length =
        static_cast<double>(last_->count_total.value_or(*last_->count + (*now.count == 0 ? stride_ : 0)));
    if (move == Move::forward && *now.count > *last_->count) {
      stride_ = *now.count - *last_->count;
      if (epochs > 0) scope_ = Scope::run;
    } else if (move == Move::next_epoch) {
      scope_ = Scope::epoch;
      offset_is_exact_ &= last_->count_total || (stride_ == 1 && readings_in_epoch_ > 2);
      offset_ = bounded(static_cast<double>(offset_) + std::max(1.0, epochs) * std::max(1.0, epoch_length));
    } else if (move == Move::back) {
      const bool from_the_start = !now.epoch || now.epoch == first_epoch_;
      offset_ = from_the_start ? 0 : bounded(static_cast<double>(offset_) + epochs * epoch_length);
    }
    if (epochs != 0 || move == Move::next_epoch) readings_in_epoch_ = 1;
  }
  index_ = offset_ + *now.count;
}

double StepCounter::epochs_done_before(double epoch) const { return std::floor(epoch) - (*first_epoch_ < 1 ? 0 : 1); }

void StepCounter::place_by_count(const Counters& now, const DeclaredTotals& totals, Position& position) const {
  const bool within_epoch =
      scope_ == Scope::epoch || (scope_ == Scope::unknown && now.kind == CounterKind::fraction && now.epoch);
  position.index = index_;
  // A log that begins in a later epoch does not say how many steps went before.
  position.is_step = !within_epoch || (offset_is_exact_ && first_epoch_.value_or(0) < 2);

  if (within_epoch && now.count_total && now.epoch && position.total_epochs) {
    const double epochs_left = std::max(1.0, *position.total_epochs - epochs_done_before(*now.epoch));
    position.remaining =
        std::max(0.0, epochs_left * static_cast<double>(*now.count_total) - static_cast<double>(*now.count));
    if (position.is_step && !totals.steps_by_user) position.total_steps = index_ + bounded(*position.remaining);
  } else if (!within_epoch && now.count_total && !totals.steps_by_user) {
    // Until the next epoch, "epoch 1/10, step 20/500" may mean 500 steps or 5,000.
    const bool ambiguous = scope_ == Scope::unknown && now.kind != CounterKind::global && now.epoch &&
                           !fractional_epochs_ && position.total_epochs.value_or(1) > 1;
    if (!ambiguous) position.total_steps = now.count_total;
  }
  if (position.total_steps && position.is_step) {
    if (index_ > *position.total_steps && !totals.steps_by_user) return position.total_steps.reset();
    position.remaining = static_cast<double>(std::max<std::int64_t>(0, *position.total_steps - index_));
  }
}

void StepCounter::place_by_epoch(const Counters& now, Move move, Position& position) {
  const std::int64_t epoch_index = now.epoch ? bounded(*now.epoch) : 1;
  const bool starts = !last_ || move == Move::back;
  index_ = starts ? epoch_index : std::max(index_ + 1, epoch_index);
  if (now.epoch == first_epoch_ && starts) first_index_ = index_;
  several_per_epoch_ |= move == Move::same;
  position.index = index_;

  if (!now.epoch || !position.total_epochs) return;
  if (fractional_epochs_ && *now.epoch > *first_epoch_) {
    const double per_epoch = static_cast<double>(index_ - first_index_) / (*now.epoch - *first_epoch_);
    position.remaining = std::max(0.0, *position.total_epochs - *now.epoch) * per_epoch;
  } else if (!fractional_epochs_ && !several_per_epoch_) {
    position.remaining = std::max(0.0, *position.total_epochs - epochs_done_before(*now.epoch) - 1);
  }
}

}  // namespace trainsitter

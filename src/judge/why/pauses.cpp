#include "judge/why/pauses.hpp"

#include <cmath>
#include <utility>

namespace trainsitter {
namespace {

void add_pause(PauseTimes& times, const Pause& pause) {
  constexpr std::size_t most_listed = 64;
  if (pause.kind == PauseKind::evaluation) times.evaluating += pause.length;
  if (pause.kind == PauseKind::save) times.saving += pause.length;
  if (pause.kind == PauseKind::unexplained) times.unexplained += pause.length;
  if (pause.kind == PauseKind::unexplained && pause.length < Seconds{2}) return;
  times.longest.push_back(pause);
  if (times.longest.size() > most_listed)
    times.longest.erase(std::ranges::min_element(times.longest, {}, &Pause::length));
}

}  // namespace

void Pauses::take_reading(const Reading& reading) {
  if (reading.rewound) last_.reset();
  if (!reading.time || !(std::abs(unix_seconds(*reading.time)) < 1e12)) return;
  const Mark now{*reading.time, reading.position.index};
  stamps_are_whole_ &= unix_seconds(now.time) == std::floor(unix_seconds(now.time));
  if (first_ && !first_stride_ && now.index > first_->index) first_stride_ = now.index - first_->index;
  if (!first_) first_ = now;
  if (!last_ || now.time < last_->time) {
    latest_ = now;
    last_ = now;
    open_ = {};
    return;
  }
  // Readings that come in one burst make one interval.
  latest_ = now;
  if (now.index > last_->index && now.time - last_->time >= Seconds{0.05}) close_interval(now);
}

void Pauses::close_interval(const Mark& now) {
  Interval interval = std::exchange(open_, {});
  interval.end = now.time;
  interval.length = now.time - last_->time;
  interval.steps = now.index - std::exchange(last_, now)->index;
  recent_.push_back(interval);
  if (!interval.saves && !interval.evaluates) {
    untaken_.length += interval.length;
    untaken_.steps += interval.steps;
  }
  constexpr std::size_t batch = 64;
  if (recent_.size() < 2 * batch) return;
  const Seconds usual = usual_step_time();
  if (!first_pace_) first_pace_ = usual;
  for (; recent_.size() > batch; recent_.pop_front()) count(recent_.front(), usual, counted_);
}

void Pauses::take_text(std::string_view line) {
  if (!last_) return;
  const bool saves = contains_any(line, {"Sav", "saving", "saved", "save ", "heckpoint", "ckpt", "保存"});
  const bool evaluates = contains_any(line, {"Eval", "eval", "alidat", "Testing", "验证"});
  // Quick steps between two pauses are no burst if they came one by one, and are all that shows the pace.
  const auto steps = static_cast<double>(latest_.index - last_->index);
  if ((saves || evaluates) && steps >= 2 && latest_.time - last_->time >= steps * Seconds{0.001})
    close_interval(latest_);
  open_.saves |= saves;
  open_.evaluates |= evaluates;
}

void Pauses::note_writes(Time from, Time to, double bytes) {
  const double rate = bytes / std::max((to - from).count(), 0.001);
  write_rates_.push(rate);
  // Logs and collectives are written all the time.
  if (bytes > 32768 && rate > 4 * quantile(write_rates_.last(), 0.25)) writes_.push({from, to});
}

Seconds Pauses::usual_step_time() const {
  std::vector<Seconds> times;
  times.reserve(recent_.size());
  for (const Interval& interval : recent_) times.push_back(interval.length / static_cast<double>(interval.steps));
  // Low, so that it holds even if most intervals have a save.
  return times.empty() ? Seconds{0} : quantile(std::move(times), 0.25);
}

void Pauses::count(const Interval& interval, Seconds usual, PauseTimes& times) const {
  const Seconds excess = interval.length - usual * static_cast<double>(interval.steps);
  // A pause of hours is a wait in a queue.
  if (excess > std::chrono::hours{2}) return;
  times.stepping += interval.length;
  times.steps += interval.steps;
  const bool is_announced = interval.saves || interval.evaluates;
  if (excess <= Seconds{stamps_are_whole_ ? 1 : 0.2} || excess < interval.length / (is_announced ? 10 : 2)) return;
  const bool saves =
      interval.saves || (!interval.evaluates && std::ranges::any_of(writes_.last(), [&](const auto& span) {
        return span.first < interval.end && span.second > interval.end - interval.length;
      }));
  times.saves += saves ? 1 : 0;
  times.evaluations += interval.evaluates ? 1 : 0;
  // One pause with both cannot be split, and evaluation is most often the longer.
  if (interval.evaluates) return add_pause(times, {PauseKind::evaluation, interval.end, excess});
  // A save may follow a far longer silence.
  const bool is_all_saving = saves && (!longest_save_ || excess < 2 * *longest_save_ + Seconds{2});
  const Seconds saving = is_all_saving ? excess : (saves ? *longest_save_ : Seconds{0});
  if (saves) add_pause(times, {PauseKind::save, interval.end, saving});
  if (!is_all_saving) add_pause(times, {PauseKind::unexplained, interval.end - saving, excess - saving});
}

PauseTimes Pauses::times() const {
  PauseTimes times = counted_;
  const Seconds usual = usual_step_time();
  for (const Interval& interval : recent_) count(interval, usual, times);
  return times;
}

std::optional<Time> Pauses::first_step_time() const {
  if (!first_) return std::nullopt;
  const auto steps = static_cast<double>(std::clamp<std::int64_t>(first_->index, 1, first_stride_.value_or(1)));
  return first_->time - steps * first_pace_.value_or(usual_step_time());
}

std::optional<Seconds> Pauses::take_step_time() {
  const Interval taken = std::exchange(untaken_, {});
  return taken.steps > 0 ? std::optional{taken.length / static_cast<double>(taken.steps)} : std::nullopt;
}

}  // namespace trainsitter

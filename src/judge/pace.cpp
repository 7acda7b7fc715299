#include "judge/pace.hpp"

#include "base/units.hpp"

namespace trainsitter {

Seconds Pace::take(const Reading& reading) {
  const std::int64_t index = reading.position.index;
  if (reading.stated_step_time) stated_step_time_ = reading.stated_step_time;
  if (reading.rewound) last_.reset();
  if (last_ && index <= last_->index) return Seconds{-1};

  std::optional<Time> time = reading.time;
  if (!time && reading.stated_step_time && reading.position.is_step) {
    time = last_ ? last_->time + *reading.stated_step_time * static_cast<double>(index - last_->index) : Time{};
  }
  if (!time || !(unix_seconds(*time) < 1e12 && unix_seconds(*time) > -1e12)) return Seconds{-1};
  const Seconds interval = last_ ? *time - last_->time : Seconds{-1};
  const std::int64_t steps = last_ ? index - last_->index : 0;
  last_.emplace(*time, index);
  if (interval.count() < 0) return Seconds{-1};

  open_.duration += interval;
  open_.steps += steps;
  if (open_.duration >= Seconds{1}) {
    recent_.push(open_);
    judge(std::exchange(open_, {}), reading.position);
  }
  return interval;
}

std::optional<Seconds> Pace::step_time() const {
  if (recent_.empty()) return open_.steps > 0 && open_.duration > Seconds{0.05} ? open_.step_time() : stated_step_time_;
  // Saves and evaluations will come again and count; a long stall or a wait in a queue will not.
  const std::vector<Stretch> stretches = recent_.last(20);
  std::vector<Seconds> times;
  times.reserve(stretches.size());
  for (const Stretch& stretch : stretches) times.push_back(stretch.step_time());
  const auto is_outlier = [typical = median(times)](const Stretch& stretch) {
    return stretch.step_time() > 5 * typical;
  };
  const bool outliers_recur = std::ranges::count_if(stretches, is_outlier) >= 3;
  const bool pace_has_changed = outliers_recur && std::all_of(stretches.end() - 3, stretches.end(), is_outlier);
  Stretch sum;
  for (const Stretch& stretch : stretches) {
    if (is_outlier(stretch) ? !outliers_recur : pace_has_changed) continue;
    sum.duration += stretch.duration;
    sum.steps += stretch.steps;
  }
  return sum.step_time();
}

void Pace::judge(const Stretch& stretch, const Position& position) {
  constexpr std::size_t stretches_needed = 5;
  constexpr std::int64_t stretches_to_tell = 8;
  run_time_ += stretch.duration;
  const bool slow =
      usual_times_.size() >= stretches_needed && stretch.step_time() > (slowdown_.is_open() ? 1.25 : 1.5) * usual_;
  if (!slow) {
    slow_in_a_row_ = 0;
    usual_times_.push(stretch.step_time());
    ++stretches_;
    if (stretches_ <= 32 || stretches_ % 128 == 0) usual_ = median(usual_times_.last());
    if (slowdown_.is_open() && ++usual_in_a_row_ == stretches_to_tell) {
      slowdown_.clear("back to its pace by " + describe(position), Severity::info);
    }
    return;
  }
  usual_in_a_row_ = 0;
  if (slow_in_a_row_++ == 0) {
    slow_from_ = position;
    slow_ = {};
  }
  slow_.duration += stretch.duration;
  slow_.steps += stretch.steps;
  // What is a lasting change in a run of minutes is a hiccup in one of days.
  const Seconds long_enough = std::clamp(run_time_ / 20, Seconds{10}, Seconds{300});
  gross_in_a_row_ = stretch.step_time() > 4 * usual_ ? (slow_in_a_row_ == 1 ? 1 : gross_in_a_row_ + 1) : 0;
  if (slowdown_.is_open() || (slow_in_a_row_ < stretches_to_tell && gross_in_a_row_ < 4) ||
      slow_.duration < long_enough)
    return;
  slowdown_.raise({.kind = FindingKind::slowdown,
                   .severity = Severity::warning,
                   .step = slow_from_.step(),
                   .message = fmt::format("The run is {:.1f} times slower from {}.", slow_.step_time() / usual_,
                                          describe(slow_from_)),
                   .evidence = fmt::format("{} a step over {}, against {} before", format_duration(slow_.step_time()),
                                           format_duration(slow_.duration), format_duration(usual_)),
                   .advice = "Unless the job changed its batch or sequence length there, `trainsitter why` on its run "
                             "folder says what else did."});
}

}  // namespace trainsitter

#include "logs/log_clock.hpp"

namespace trainsitter {

void LogClock::take(const TimeSlot& stamp, double value) {
  if (stamp.kind == ValueKind::clock) {
    current_ = unix_seconds(from_time_of_day(value));
  } else if (stamp.kind == ValueKind::stamp || stamp.kind == ValueKind::zoned_stamp || (value > 1e9 && value < 4e9)) {
    current_ = value;
  } else if (value > 1e12 && value < 4e12) {
    current_ = value / 1000;
  }
  current_place_ = place_of(stamp);
  if (!std::isnan(current_) && current_place_ == progress_place_) latest_ = current_;
}

std::optional<Time> LogClock::read_start_of(std::string_view line) {
  // Room for a level and a logger's name before it.
  constexpr std::size_t latest_start = 40;
  lex_line(line.substr(0, 2 * latest_start), lexed_);
  for (std::size_t at = 0; at < lexed_.spans.size() && lexed_.spans[at].begin < latest_start; ++at) {
    const ValueKind kind = lexed_.spans[at].kind;
    if (kind == ValueKind::stamp || kind == ValueKind::zoned_stamp) {
      has_dates_ = true;
      return time_at(lexed_.values[at]);
    }
    // Further on, a time of day is as likely to be an ETA.
    if (kind == ValueKind::clock && !has_dates_ && lexed_.spans[at].begin < 12)
      return from_time_of_day(lexed_.values[at]);
  }
  return std::nullopt;
}

Time LogClock::from_time_of_day(double seconds) {
  constexpr double hour = 3600;
  const double fell = last_time_of_day_.value_or(seconds) - seconds;
  const bool twelve_hour_clock = last_time_of_day_ >= 12 * hour && last_time_of_day_ < 13 * hour && seconds >= hour;
  if (fell > 10 * hour) day_begins_ += (twelve_hour_clock ? 12 : 24) * hour;
  last_time_of_day_ = seconds;
  return time_at(day_begins_ + seconds);
}

void LogClock::mark_progress() {
  at_progress_ = latest_ = current_;
  progress_place_ = std::isnan(current_) ? 0 : current_place_;
}

LogEnd LogClock::end() const {
  if (std::isnan(at_progress_)) return {};
  const auto kind = static_cast<ValueKind>(progress_place_ / 2);
  const bool dated = kind != ValueKind::clock;
  return {.since_progress = Seconds{std::max(0.0, latest_ - at_progress_)},
          .last_stamp = dated ? std::optional{time_at(latest_)} : std::nullopt,
          .zone_known = kind != ValueKind::stamp};
}

}  // namespace trainsitter

#pragma once

#include <cmath>
#include <optional>
#include <span>

#include "base/clock.hpp"
#include "logs/layout.hpp"
#include "logs/skeleton.hpp"

namespace trainsitter {

// What a log's own time stamps say about its end.
struct LogEnd {
  Seconds since_progress{0};  // From the last progress to the last stamped line.
  std::optional<Time> last_stamp;
  bool zone_known = false;  // If not, `last_stamp` reads the stamp as UTC.
};

// Follows the time stamps of a log, with or without dates.
class LogClock {
 public:
  std::optional<Time> read(const TimeSlot& stamp, std::span<const double> values) {
    current_ = NAN;
    if (stamp) take(stamp, values[stamp.slot]);
    return std::isnan(current_) ? std::nullopt : std::optional{time_at(current_)};
  }
  // The stamp with which a line begins, whatever else it holds.
  std::optional<Time> read_start_of(std::string_view line);
  // The record last read showed progress.
  void mark_progress();
  LogEnd end() const;

 private:
  void take(const TimeSlot& stamp, double value);
  Time from_time_of_day(double seconds);

  LexedLine lexed_;
  bool has_dates_ = false;
  double day_begins_ = 0;
  std::optional<double> last_time_of_day_;

  // A date inside a message is not the time of its line, so only stamps placed like those of the readings count.
  static int place_of(const TimeSlot& stamp) { return 2 * static_cast<int>(stamp.kind) + (stamp.opens_record ? 1 : 0); }
  int current_place_ = 0;
  int progress_place_ = 0;
  // Seconds, or NaN. Copying an optional that has just been set stalls the processor, and this is done for each line.
  double current_ = NAN;
  double at_progress_ = NAN;
  double latest_ = NAN;
};

}  // namespace trainsitter

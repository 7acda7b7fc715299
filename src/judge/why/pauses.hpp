#pragma once

#include <deque>

#include "base/window.hpp"
#include "model/reading.hpp"
#include "model/timing.hpp"

namespace trainsitter {

// Finds the intervals between readings that took longer than their steps, and what they were spent on.
class Pauses {
 public:
  void take_reading(const Reading& reading);
  void take_text(std::string_view line);
  void note_evaluation() { open_.evaluates = true; }
  // What the job wrote in a stretch of time, apart from its output.
  void note_writes(Time from, Time to, double bytes);
  // The longest that the job's framework has taken over a save, in this attempt or another.
  void note_longest_save(Seconds length) { longest_save_ = std::max(longest_save_.value_or(length), length); }
  void skip_interval() { last_.reset(); }

  bool has_begun() const { return first_.has_value(); }
  PauseTimes times() const;
  // When the work for the first reading began.
  std::optional<Time> first_step_time() const;
  // The pace since the last call, without announced saves and evaluations.
  std::optional<Seconds> take_step_time();

 private:
  struct Interval {
    Time end;
    Seconds length{0};
    std::int64_t steps = 0;
    bool saves = false;
    bool evaluates = false;
  };
  struct Mark {
    Time time;
    std::int64_t index;
  };

  void close_interval(const Mark& now);
  Seconds usual_step_time() const;
  void count(const Interval& interval, Seconds usual, PauseTimes& times) const;

  std::optional<Mark> first_;
  std::optional<std::int64_t> first_stride_;
  std::optional<Seconds> first_pace_;
  std::optional<Seconds> longest_save_;
  std::optional<Mark> last_;
  Mark latest_{};  // Perhaps within the open interval.
  bool stamps_are_whole_ = true;
  Interval open_;
  Interval untaken_;
  std::deque<Interval> recent_;  // Not counted yet, since what follows tells what is usual.
  PauseTimes counted_;
  Window<double, 64> write_rates_;
  Window<std::pair<Time, Time>, 64> writes_;
};

}  // namespace trainsitter

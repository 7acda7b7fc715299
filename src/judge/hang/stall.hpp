#pragma once

#include <optional>

#include "base/window.hpp"
#include "judge/finding_book.hpp"
#include "model/limits.hpp"
#include "model/reading.hpp"

namespace trainsitter {

// How long a job may go without a step, learnt from the intervals and pauses that it has shown.
class StallDetector {
 public:
  // For the first step, and for a job whose pace is not known.
  static constexpr Seconds default_patience{1800};

  StallDetector(FindingBook& book, const Limits& limits) : limits_{limits}, incident_{book} {}

  void learn_interval(Seconds interval);
  // How long the source may hold back what it writes.
  void set_write_delay(Seconds delay) { write_delay_ = delay; }
  Seconds patience() const;
  Seconds longest_pause() const { return longest_pause_; }
  std::optional<Seconds> usual_interval() const {
    return intervals_.empty() ? std::nullopt : std::optional{median(intervals_.last())};
  }
  // For a gap between two readings of a log's past.
  void judge_gap(Seconds gap, const Position& last);
  bool knows_pace() const { return limits_.stall_timeout || !intervals_.empty(); }

  void judge(Seconds silence, const std::optional<Position>& last);
  void note_progress(Seconds silence);
  void note_restart() { incident_.clear("the job was restarted", Severity::info); }
  // For a log that nobody is likely to be waiting on.
  void report_age(Seconds silence, const Position& last);

 private:
  const Limits& limits_;
  Incident incident_;
  Window<Seconds, 32> intervals_;
  Seconds longest_pause_{0};
  Seconds write_delay_{0};
};

}  // namespace trainsitter

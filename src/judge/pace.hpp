#pragma once

#include <optional>

#include "base/window.hpp"
#include "judge/finding_book.hpp"
#include "model/reading.hpp"

namespace trainsitter {

// How long a step takes lately, and whether that is much longer than it used to.
class Pace {
 public:
  explicit Pace(FindingBook& book) : slowdown_{book} {}

  // Returns the time since the reading before, where that is known.
  std::optional<Seconds> add(const Reading& reading) {
    const Seconds interval = take(reading);
    return interval.count() < 0 ? std::nullopt : std::optional{interval};
  }
  // The next reading's time is on another clock, or after a break that says nothing of the pace.
  void skip_interval() { last_.reset(); }

  std::optional<Seconds> step_time() const;

 private:
  // Negative for none. An optional that is returned through memory stalls the processor, for each line of a log.
  Seconds take(const Reading& reading);

  struct Mark {
    Time time;
    std::int64_t index;
  };
  // Readings over at least a second, since stamps are often no finer.
  struct Stretch {
    Seconds duration{0};
    std::int64_t steps = 0;

    Seconds step_time() const { return duration / static_cast<double>(steps); }
  };

  void judge(const Stretch& stretch, const Position& position);

  std::optional<Mark> last_;
  Stretch open_;
  Window<Stretch, 32> recent_;
  std::optional<Seconds> stated_step_time_;

  Incident slowdown_;
  Window<Seconds, 256> usual_times_;
  Seconds usual_{0};
  std::int64_t stretches_ = 0;
  Seconds run_time_{0};
  Stretch slow_;
  std::int64_t slow_in_a_row_ = 0;
  std::int64_t gross_in_a_row_ = 0;
  std::int64_t usual_in_a_row_ = 0;
  Position slow_from_;
};

}  // namespace trainsitter

#pragma once

#include <algorithm>
#include <optional>

#include "base/clock.hpp"

namespace trainsitter {

// What decides how long a live run's checkpoints are left alone after a look.
struct LookPace {
  Seconds listing_took{0};
  Seconds quiet{0};             // Since a checkpoint, a reported save or the attempt last changed.
  bool hears_of_saves = false;  // The probe will report the next one, which brings a look.

  // A folder that is slow to list is listed less often.
  Seconds shortest_pause() const { return std::clamp(100 * listing_took, Seconds{1}, Seconds{30}); }

  Seconds pause() const {
    const double calm = hears_of_saves ? std::clamp(quiet / Seconds{2}, 1.0, 10.0) : 1;
    return std::min(calm * shortest_pause(), Seconds{30});
  }
};

}  // namespace trainsitter

#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "logs/track.hpp"

namespace trainsitter {

// Many JSON writers put null for NaN, and others for a value that was not measured at that step. This tells them apart
// by how long the nulls last.
class NullLosses {
 public:
  // Returns the steps that are now known to have had no finite loss.
  std::vector<Counters> take(const Counters& step, std::int64_t readings) {
    if (in_a_row_ > 0 && step.count <= last_) return {};
    last_ = step.count;
    constexpr std::size_t most_kept = 64;
    if (waiting_.size() < most_kept) waiting_.push_back(step);
    constexpr std::int64_t readings_to_know_gaps = 3;
    const bool lasts = ++in_a_row_ > std::max<std::int64_t>(4, 3 * longest_) && readings >= readings_to_know_gaps;
    return lasts ? std::exchange(waiting_, {}) : std::vector<Counters>{};
  }

  void note_number() {
    if (in_a_row_ == 0) return;
    longest_ = std::max(longest_, std::exchange(in_a_row_, 0));
    waiting_.clear();
  }

 private:
  std::vector<Counters> waiting_;
  std::optional<std::int64_t> last_;
  std::int64_t in_a_row_ = 0;
  std::int64_t longest_ = 0;
};

}  // namespace trainsitter

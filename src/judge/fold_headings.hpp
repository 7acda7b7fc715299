#pragma once

#include <optional>
#include <string_view>

#include "base/clock.hpp"

namespace trainsitter {

// Follows lines such as "Fold 2/5", by which a job that trains several times says that it begins again.
class FoldHeadings {
 public:
  void read(std::string_view line, Time now);
  // Lines that first come after some steps report results, and announce nothing.
  bool announce_more(Time first_step, Time last_step) const { return next_ >= last_step && first_ <= first_step; }

 private:
  int highest_ = -1;
  Time first_;
  std::optional<Time> next_;  // When the latest after the first was announced.
};

}  // namespace trainsitter

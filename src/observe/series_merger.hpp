#pragma once

#include <deque>
#include <set>

#include "store/series_writer.hpp"

namespace trainsitter {

// Writes the series of two sources that may report the same values. Under a name that both use, the leading one's stay.
class SeriesMerger {
 public:
  void take_leading(std::span<const EventScalar> scalars) {
    for (const EventScalar& scalar : scalars) {
      if (!of_lead_.contains(scalar.tag)) of_lead_.emplace(scalar.tag);
    }
  }

  // They wait, since the leading source may not have reported them yet.
  void take_other(Time time, std::int64_t index, std::span<const EventScalar> scalars) {
    Point& point = waiting_.emplace_back(time, index);
    for (const EventScalar& scalar : scalars) point.values.emplace_back(scalar.tag, scalar.value);
  }

  void write_until(SeriesWriter& writer, Time time) {
    for (; !waiting_.empty() && waiting_.front().time <= time; waiting_.pop_front()) {
      Point& point = waiting_.front();
      std::erase_if(point.values, [&](const auto& value) { return of_lead_.contains(value.first); });
      if (!point.values.empty()) writer.write_named(point.time, point.index, point.values);
    }
  }

 private:
  struct Point {
    Time time;
    std::int64_t index = 0;
    std::vector<std::pair<std::string, double>> values;
  };

  std::set<std::string, std::less<>> of_lead_;
  std::deque<Point> waiting_;
};

}  // namespace trainsitter

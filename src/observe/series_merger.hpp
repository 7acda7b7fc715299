#pragma once

#include <deque>
#include <map>

#include "store/series_writer.hpp"

namespace trainsitter {

class SourceAnalysis;

// Writes the series of sources that may report the same values. A name belongs to the one that last led with it.
class SeriesMerger {
 public:
  void claim(const SourceAnalysis& lead, std::span<const EventScalar> scalars) {
    for (const EventScalar& scalar : scalars) {
      const auto owner = owners_.find(scalar.tag);
      (owner == owners_.end() ? owners_[std::string{scalar.tag}] : owner->second) = &lead;
    }
  }

  // For values that another source may be about to report.
  void delay(const SourceAnalysis& source, Time time, std::int64_t index, std::span<const EventScalar> scalars) {
    Point& point = waiting_.emplace_back(&source, time, index);
    for (const EventScalar& scalar : scalars) point.values.emplace_back(scalar.tag, scalar.value);
  }

  bool has_waiting(const SourceAnalysis& source) const {
    return !waiting_.empty() && waiting_.back().source == &source;
  }

  void write_until(SeriesWriter& writer, Time time) {
    for (; !waiting_.empty() && waiting_.front().time <= time; waiting_.pop_front()) {
      Point& point = waiting_.front();
      std::erase_if(point.values, [&](const auto& value) {
        const auto owner = owners_.find(value.first);
        return owner != owners_.end() && owner->second != point.source;
      });
      if (!point.values.empty()) writer.write_named(point.time, point.index, point.values);
    }
  }

 private:
  struct Point {
    const SourceAnalysis* source;
    Time time;
    std::int64_t index = 0;
    std::vector<std::pair<std::string, double>> values;
  };

  std::map<std::string, const SourceAnalysis*, std::less<>> owners_;
  std::deque<Point> waiting_;
};

}  // namespace trainsitter

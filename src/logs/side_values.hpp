#pragma once

#include <optional>
#include <vector>

#include "model/series.hpp"

namespace trainsitter {

// Tells the series among the lines between readings from settings and chatter: a series comes again at a later step,
// with another value.
class SideValues {
 public:
  struct Point {
    std::int64_t index;
    double value;
  };
  struct Answer {
    bool is_series = false;
    std::optional<Point> held_back;  // Its first point, as it turns out to be one.
  };

  Answer take(std::string_view name, Point point) {
    const auto found = firsts_.find(name);
    if (found == firsts_.end()) {
      if (firsts_.size() >= SeriesTable::max_series) std::erase_if(firsts_, [](const auto& one) { return one.second; });
      if (firsts_.size() < SeriesTable::max_series)
        firsts_.emplace(name.substr(0, SeriesTable::max_name_length), point);
      return {};
    }
    std::optional<Point>& first = found->second;
    if (first && (first->index == point.index || first->value == point.value)) return {};
    return {true, std::exchange(first, std::nullopt)};
  }

 private:
  StringMap<std::optional<Point>> firsts_;
};

}  // namespace trainsitter

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/text.hpp"

namespace trainsitter {

using SeriesId = std::uint32_t;

struct SeriesValue {
  SeriesId series;
  double value;
};

struct SeriesSummary {
  std::string name;
  std::int64_t points = 0;
  std::int64_t first_index = 0;
  std::int64_t last_index = 0;
  double first = 0;
  double last = 0;
};

// Receives a row for each index that any series has, with a value or none for each. The time may be NaN.
using RowListener = std::function<void(std::int64_t index, double time, std::span<const std::optional<double>> values)>;

// Event files hold floats, and one that was written as 2.3456 should not read as 2.345599889755249.
double as_written(double value);

// Names the series of one source and sums each up. The points themselves stream past and are not kept.
class SeriesTable {
 public:
  static constexpr std::size_t max_series = 4096;
  static constexpr std::size_t max_name_length = 200;

  // Nothing once the table is full.
  std::optional<SeriesId> intern(std::string_view name);
  // For the few series that judging depends on, which get a place even in a full table.
  SeriesId intern_essential(std::string_view name);

  void add(SeriesValue point, std::int64_t index) {
    SeriesSummary& series = series_[point.series];
    if (series.points++ == 0) {
      series.first = point.value;
      series.first_index = index;
    }
    series.last = point.value;
    series.last_index = index;
  }

  const std::string& name(SeriesId id) const { return series_[id].name; }
  const std::vector<SeriesSummary>& all() const { return series_; }

 private:
  std::vector<SeriesSummary> series_;
  StringMap<SeriesId> ids_;
};

}  // namespace trainsitter

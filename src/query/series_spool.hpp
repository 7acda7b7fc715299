#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"
#include "model/series.hpp"

namespace trainsitter {

// Holds whole series in bounded memory, by moving their points to a temporary file. A table cannot be written as its
// log is read: the last line may add a column, or take back steps.
class SeriesSpool {
 public:
  struct Point {
    std::int64_t index;
    double time;  // Seconds since 1970, or NaN.
    double value;
  };

  explicit SeriesSpool(std::size_t points_in_memory = std::size_t{1} << 18) : points_in_memory_{points_in_memory} {}

  // Returns its number.
  std::size_t add_series();
  // Replaces the series' points at this index and after it.
  void append(std::size_t series, const Point& point);
  bool is_empty(std::size_t series) const { return series_[series].tail.empty() && series_[series].chunks.empty(); }

  // A row for each index that any of these series has, at the time of the first that has it.
  void for_each_row(std::span<const std::size_t> chosen, const RowListener& on_row);
  // Once this is an error, points are missing.
  const Result<>& status() const { return status_; }

 private:
  struct Chunk {
    std::uint64_t offset;
    std::size_t count;
    std::int64_t first_index;
    std::int64_t last_index;
  };
  struct Series {
    std::vector<Chunk> chunks;
    std::vector<Point> tail;
  };
  class Cursor;

  void spill(Series& series);
  std::vector<Point> load(std::uint64_t offset, std::size_t count);

  std::size_t points_in_memory_;
  std::size_t held_ = 0;
  std::vector<Series> series_;
  Fd file_;
  std::uint64_t file_bytes_ = 0;
  Result<> status_;
};

}  // namespace trainsitter

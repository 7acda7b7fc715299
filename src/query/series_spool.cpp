#include "query/series_spool.hpp"

#include <algorithm>
#include <cstdlib>

namespace trainsitter {
namespace {

Path spool_folder() {
  std::error_code error;
  const Path folder = std::filesystem::temp_directory_path(error);
  return error ? "/tmp" : folder;
}

std::unexpected<Error> spool_failure(int number) {
  return fail("cannot keep the points in {}: {}; set TMPDIR to a folder with room", spool_folder().native(),
              std::generic_category().message(number));
}

}  // namespace

// Reads one series from its start.
class SeriesSpool::Cursor {
 public:
  Cursor(SeriesSpool& spool, const Series& series, std::size_t piece) : spool_{spool}, series_{series}, piece_{piece} {
    refill();
  }

  // Null at the end.
  const Point* point() const { return at_ < points_.size() ? &points_[at_] : nullptr; }
  void advance() {
    if (++at_ == points_.size()) refill();
  }

 private:
  void refill() {
    at_ = 0;
    if (chunk_ >= series_.chunks.size()) {
      points_ = chunk_++ == series_.chunks.size() ? series_.tail : std::vector<Point>{};
      return;
    }
    const Chunk& chunk = series_.chunks[chunk_];
    points_ = spool_.load(chunk.offset + done_ * sizeof(Point), std::min(piece_, chunk.count - done_));
    done_ = (done_ + points_.size()) % chunk.count;
    if (done_ == 0) ++chunk_;
  }

  SeriesSpool& spool_;
  const Series& series_;
  std::size_t piece_;
  std::size_t chunk_ = 0;
  std::size_t done_ = 0;  // Of that chunk.
  std::vector<Point> points_;
  std::size_t at_ = 0;
};

std::size_t SeriesSpool::add_series() {
  series_.emplace_back();
  return series_.size() - 1;
}

void SeriesSpool::append(std::size_t series, const Point& point) {
  auto& [chunks, tail] = series_[series];
  while (!chunks.empty() && chunks.back().last_index >= point.index) {
    const Chunk chunk = chunks.back();
    chunks.pop_back();
    held_ -= tail.size();
    tail = chunk.first_index < point.index ? load(chunk.offset, chunk.count) : std::vector<Point>{};
    held_ += tail.size();
  }
  for (; !tail.empty() && tail.back().index >= point.index; --held_) tail.pop_back();
  tail.push_back(point);
  if (++held_ <= points_in_memory_) return;
  for (Series& one : series_) spill(one);
  held_ = 0;
}

void SeriesSpool::spill(Series& series) {
  const std::vector<Point> points = std::exchange(series.tail, {});
  if (points.empty() || !status_) return;
  if (!file_) {
    std::string name = spool_folder() / "trainsitter-export-XXXXXX";
    file_ = Fd{::mkostemp(name.data(), O_CLOEXEC)};
    if (!file_) {
      status_ = spool_failure(errno);
      return;
    }
    ::unlink(name.c_str());
  }
  const std::string_view bytes{reinterpret_cast<const char*>(points.data()), points.size() * sizeof(Point)};
  if (const auto written = write_all(file_.get(), bytes); !written) {
    status_ = spool_failure(written.error().number);
    return;
  }
  // Small chunks, since a rewind loads one whole.
  constexpr std::size_t most = 16384;
  for (std::size_t at = 0; at < points.size(); at += most) {
    const std::size_t count = std::min(most, points.size() - at);
    series.chunks.push_back({file_bytes_ + at * sizeof(Point), count, points[at].index, points[at + count - 1].index});
  }
  file_bytes_ += bytes.size();
}

std::vector<SeriesSpool::Point> SeriesSpool::load(std::uint64_t offset, std::size_t count) {
  std::vector<Point> points(count);
  const auto read = read_at(file_.get(), {reinterpret_cast<char*>(points.data()), count * sizeof(Point)}, offset);
  if (read && read->size() == count * sizeof(Point)) return points;
  status_ = spool_failure(read ? EIO : read.error().number);
  return {};
}

void SeriesSpool::for_each_row(std::span<const std::size_t> chosen, const RowListener& on_row) {
  std::vector<Cursor> cursors;
  cursors.reserve(chosen.size());
  for (const std::size_t series : chosen)
    cursors.emplace_back(*this, series_[series], points_in_memory_ / chosen.size() + 1);
  std::vector<std::optional<double>> values(chosen.size());
  while (status_) {
    const Point* earliest = nullptr;
    for (const Cursor& cursor : cursors) {
      const Point* const point = cursor.point();
      if (point != nullptr && (earliest == nullptr || point->index < earliest->index)) earliest = point;
    }
    if (earliest == nullptr) return;
    const Point row = *earliest;
    for (std::size_t at = 0; at < cursors.size(); ++at) {
      const Point* const point = cursors[at].point();
      values[at] = point != nullptr && point->index == row.index ? std::optional{point->value} : std::nullopt;
      if (values[at]) cursors[at].advance();
    }
    on_row(row.index, row.time, values);
  }
}

}  // namespace trainsitter

#pragma once

#include "observe/source_analysis.hpp"
#include "query/series_spool.hpp"

namespace trainsitter {

// It bounds the temporary file, which takes 24 bytes a point.
inline constexpr std::int64_t max_exported_points = 100'000'000;

// The series to export, read to their end.
struct ExportedSeries {
  SeriesSpool spool;
  std::vector<std::string> names;
  std::vector<std::size_t> places;  // Of each in the spool.
  bool holds_floats = false;

  void for_each_row(const RowListener& on_row);
};

// Of a source that has resumed, only the later of two points at one step.
Result<ExportedSeries> read_job_series(const Path& path, bool is_run, const AnalysisOptions& options,
                                       const ReadObserver& observer);
Result<ExportedSeries> read_system_series(const Path& run);

// Hands on the bytes of an event file, piece by piece.
void write_as_events(ExportedSeries& series, Time now, const std::function<void(std::string_view)>& out);

}  // namespace trainsitter

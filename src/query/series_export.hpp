#pragma once

#include "model/whole_series.hpp"
#include "observe/source_analysis.hpp"

namespace trainsitter {

inline constexpr std::int64_t max_exported_points = 100'000'000;

// Of a source that has resumed, only the later of two points at one step.
Result<std::vector<WholeSeries>> read_job_series(const Path& path, bool is_run, const AnalysisOptions& options,
                                                 const ReadObserver& observer);
std::vector<WholeSeries> read_system_series(const Path& run);

// Hands on the bytes of an event file, piece by piece.
void write_as_events(std::span<const WholeSeries> series, Time now, const std::function<void(std::string_view)>& out);

}  // namespace trainsitter

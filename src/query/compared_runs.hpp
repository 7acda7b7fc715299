#pragma once

#include "model/run_table.hpp"
#include "model/run_view.hpp"
#include "observe/source_analysis.hpp"

namespace trainsitter {

// Of run folders and logs. Runs are read beyond their records only where those have another goal.
Result<RunTable> compare_paths(std::span<const Path> paths, const AnalysisOptions& options,
                               const ReadObserver& observer);

// Also labels each view's curves by what differs.
RunTable compare_views(std::span<RunView> views);

}  // namespace trainsitter

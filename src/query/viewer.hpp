#pragma once

#include "judge/why/silences.hpp"
#include "observe/log_set.hpp"
#include "query/curve_collector.hpp"
#include "query/stored_run.hpp"
#include "store/node_files.hpp"

namespace trainsitter {

// Reads a run folder or any log for people to look at, and only reads.
class Viewer {
 public:
  // With `follows`, read() may be called again for what has been added.
  Viewer(const Path& path, bool is_run, AnalysisOptions options, bool follows);
  Viewer(const Viewer&) = delete;
  Viewer& operator=(const Viewer&) = delete;

  Result<> read(const ReadObserver& observer);
  RunView view(bool has_all_series = false);
  // Also with its stacks and its latest profile.
  RunView full_view(const ReadObserver& observer);

 private:
  struct Source {
    explicit Source(SourceAnalysis& source) : curves{source} {}
    CurveCollector curves;
    Silences silences;
  };

  void meet(SourceAnalysis& source);
  void fill_from_run(RunView& view) const;
  void fill_from_logs(RunView& view);

  Path path_;
  bool follows_;
  bool has_read_ = false;
  std::map<const SourceAnalysis*, std::unique_ptr<Source>> sources_;
  std::optional<StoredRun> run_;
  std::optional<SystemSeries> system_;
  std::optional<NodeSeries> node_series_;
  std::vector<NodeObservations> nodes_;
  std::optional<LogSet> logs_;
};

// For `ls`: the runs in a folder and below it, or that run itself.
std::vector<RunLine> run_lines_in(const Path& folder);

}  // namespace trainsitter

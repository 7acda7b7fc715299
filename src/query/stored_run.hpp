#pragma once

#include "observe/source_analysis.hpp"
#include "store/journal.hpp"
#include "store/run_record.hpp"

namespace trainsitter {

// `lost` if the record says running and nothing is left to look after the run.
RunState state_now(const RunRecord& record);

Result<RunState> state_of_run(const Path& folder);

RunSummary summary_of(const Path& folder, const RunRecord& record);

// Quick, and without findings.
Verdict verdict_in_record(const Path& folder, const RunRecord& record);

// Judges a run folder's series again, and adds what only its supervisor could see.
class StoredRun {
 public:
  // `on_source` is told of each source before it is read.
  StoredRun(Path folder, AnalysisOptions options, SourceListener on_source = {})
      : folder_{std::move(folder)}, options_{std::move(options)}, on_source_{std::move(on_source)} {}

  // Reads what has been added since the last call. With `goes_on`, a run that is live will be read again.
  Result<> read(const ReadObserver& observer, bool goes_on = false);

  Verdict verdict() const;
  const SourceAnalysis& lead() const { return text_leads_ ? *text_ : *series_; }
  const Result<RunRecord>& record() const { return record_; }
  const Journal& journal() const { return journal_; }

 private:
  std::unique_ptr<SourceAnalysis> open_source(const AnalysisOptions& options) const;
  void open_series();

  Path folder_;
  AnalysisOptions options_;
  SourceListener on_source_;
  Result<RunRecord> record_;
  RunState state_ = RunState::lost;
  Journal journal_;
  off_t journal_bytes_ = -1;
  std::unique_ptr<SourceAnalysis> series_;
  std::unique_ptr<SourceAnalysis> text_;
  bool text_leads_ = false;
};

}  // namespace trainsitter

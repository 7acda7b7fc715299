#pragma once

#include "judge/why/silences.hpp"
#include "observe/source_analysis.hpp"
#include "store/run_record.hpp"

// The three ways in which `why` learns of a run.
namespace trainsitter {

Observations observations_of(const Path& folder, const RunRecord& record, std::vector<Moment> moments);
// The source must time its pauses, and `silences` must have listened to it.
Observations observations_of(const Path& log, const SourceJudge& judge, const Silences& silences);
void listen_for_silences(SourceAnalysis& source, Silences& silences);

Result<Observations> observe_stored_run(const Path& folder);
void add_stacks(const Path& folder, Observations& run);
bool lacks_fresh_stacks(const Observations& run);
// Asks a live run's supervisor, which alone may be allowed to, and waits for it.
void sample_stacks_of(const Path& folder, const Observations& run);

Result<Observations> observe_log(const Path& path, AnalysisOptions options, const ReadObserver& observer);

// Samples a process and its descendants for some seconds. With no `log`, the file that it prints to is read.
Result<Observations> observe_process(pid_t pid, std::optional<Path> log, const AnalysisOptions& options);

}  // namespace trainsitter

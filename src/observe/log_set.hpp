#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "observe/source_analysis.hpp"

namespace trainsitter {

// The logs at a path: one file, standard input as "-", or all the sources in a folder. Each source is judged alone,
// and the one that says most about the latest run leads.
class LogSet {
 public:
  // `on_source` is told of each source before any of it is read.
  LogSet(Path path, AnalysisOptions options, SourceListener on_source = {});

  // For a job that we launched then.
  void ignore_content_before(Time time);
  // Reads logs that are complete. A path that is missing or binary is an error.
  Result<> read_all(const ReadObserver& observer);
  // The same for logs that will go on.
  Result<> read_present(const ReadObserver& observer);
  // Reads the last of a live job's logs.
  void read_to_end(Time now);
  // Only a pipe can be known to have.
  bool has_ended() const { return sources_.size() == 1 && sources_[0]->has_ended(); }

  void go_live(Time now);
  // Reads what is new, for a bounded time. Returns whether the leading source grew.
  bool poll(Time now);

  void begin_attempt(Time now);
  std::uint64_t present_bytes() const;
  std::uint64_t bytes_read_live() const { return bytes_read_live_; }
  SourceAnalysis& lead() const { return lead_ != nullptr ? *lead_ : *stand_in_; }
  Verdict verdict() const;
  // With no process to ask: also the failure that the text shows, or else whether a step is overdue.
  Verdict verdict_at(Time now) const;
  std::optional<Failure> failure(const std::optional<JobExit>& exit = std::nullopt,
                                 const std::optional<std::string>& gpu_fault = std::nullopt) const;

 private:
  void discover();
  SourceAnalysis& add_source(const Path& name);
  void add_console_of(const SourceAnalysis& source);
  bool is_superseded(const SourceAnalysis& source) const;
  bool is_another_run(const SourceAnalysis& source) const;
  bool is_due(const SourceAnalysis& source, Time now);
  bool continues_lead(const Source& source) const;
  Result<> read(const ReadObserver& observer, bool complete);
  void elect();

  Path path_;
  AnalysisOptions options_;
  SourceListener on_source_;
  std::vector<std::unique_ptr<SourceAnalysis>> sources_;
  std::unique_ptr<SourceAnalysis> stand_in_;  // Until the path has a source.
  SourceAnalysis* lead_ = nullptr;
  std::vector<Path> files_;
  std::vector<Path> former_names_;  // Of a source that went on under another.
  std::vector<std::string> former_runs_;
  std::map<const SourceAnalysis*, SourceAnalysis*> consoles_;  // Of the W&B runs whose history lacks a loss.
  std::map<const SourceAnalysis*, Time> next_polls_;
  std::optional<Error> discovery_trouble_;
  bool awaits_sequel_ = false;
  bool expects_exit_ = false;
  bool too_many_ = false;
  std::uint64_t bytes_read_live_ = 0;
  std::optional<Time> live_since_;
  Time next_discovery_;
  std::optional<std::string> trouble_;
};

}  // namespace trainsitter

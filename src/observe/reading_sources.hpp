#pragma once

#include <array>
#include <deque>

#include "logs/text_reader.hpp"
#include "observe/log_set.hpp"
#include "observe/probe_reader.hpp"
#include "observe/profile_follower.hpp"
#include "observe/series_merger.hpp"

namespace trainsitter {

struct SourceOptions {
  AnalysisOptions analysis;
  std::optional<Path> logs;  // Files to follow.
  bool has_console = false;  // The job's output will be fed in.
  ProfileOptions profile;
  std::optional<ProfileSchedule> profile_schedule;
};

// Where a live job's steps are read from: its output, its log files and the probe. The one that says most leads.
class ReadingSources {
 public:
  // Python code in the job may leave metrics and traces in `run_folder`.
  ReadingSources(const SourceOptions& options, Path run_folder, LineListener on_console_line);
  ReadingSources(const ReadingSources&) = delete;
  ReadingSources& operator=(const ReadingSources&) = delete;

  // Before go_live(): what the log files hold is either read as the run's past, or left out.
  Result<> read_past(const ReadObserver& observer);
  void ignore_past(Time run_started);
  void go_live(SeriesWriter& writer, int attempt, Time now);
  void begin_attempt(int attempt, Time now);
  // Whether a file of metrics that the job writes would tell more than is known.
  bool lacks_metrics() const;
  void take_metrics_file(const Path& file, Time run_started, Time now);

  // `stream` is 0 or 1. Output from before go_live() has no arrival time.
  void take_console(std::size_t stream, std::string_view bytes, std::optional<Time> arrival);
  void tick(Time now);
  Time next_tick() const;
  // Call it each second.
  void listen_to_python(Time now);
  void finish(Time now, const std::function<void()>& while_waiting);

  SourceJudge& judge() const { return lead().judge(); }
  TrainingStatus status(Time now) const;
  // The last reading before that time, if it is of late.
  std::optional<LoggedStep> logged_before(Time time) const;
  std::optional<Failure> failure(const std::optional<JobExit>& exit, const std::optional<std::string>& gpu_fault) const;
  Verdict verdict() const;
  std::vector<std::string> take_profile_news() { return std::exchange(profile_news_, {}); }

  ProbeFacts probe_facts() const { return probe_ ? probe_->facts() : ProbeFacts{}; }
  ProbeReader* probe() { return probe_ ? &*probe_ : nullptr; }
  std::uint64_t console_bytes() const { return console_bytes_; }
  std::uint64_t output_bytes() const { return console_bytes_ + (logs_ ? logs_->bytes_read_live() : 0); }
  std::optional<Time> grew_at() const { return grew_at_; }
  bool follows_files() const { return logs_.has_value(); }
  bool files_have_ended() const { return logs_ && logs_->has_ended(); }
  std::optional<std::int64_t> parameters() const { return profile_ ? profile_->parameters() : std::nullopt; }

 private:
  std::optional<Goal> goal() const;
  SourceAnalysis& lead() const;
  void record_series_of(SourceAnalysis& source);
  void follow_logs(const Path& path);
  void take_from_probe(const ProbeRecord& record);
  void poll_probe(std::optional<Time> now);
  bool framework_leads(const SourceAnalysis& other) const;
  void remember_reading(Time now);

  AnalysisOptions analysis_;
  Path run_folder_;
  bool has_console_;
  std::unique_ptr<SourceAnalysis> console_;
  std::array<TextReader, 2> streams_;
  std::optional<LogSet> logs_;
  std::optional<ProfileFollower> profile_;
  std::optional<ProbeReader> probe_;
  std::unique_ptr<SourceAnalysis> logged_;   // What the job gives its framework or its tracker.
  std::unique_ptr<SourceAnalysis> counted_;  // The probe's own count of steps, and the loss of `backward`.
  TextReader logged_reader_{logged_->interpreter()};
  TextReader counted_reader_{counted_->interpreter()};
  bool owner_names_source_;  // With --metrics or --pattern.
  std::optional<Path> found_metrics_;
  bool has_found_metrics_ = false;  // In this attempt.

  std::optional<Time> settle_at_;
  Time next_poll_;
  std::uint64_t console_bytes_ = 0;
  std::optional<Time> grew_at_;
  std::deque<LoggedStep> readings_;
  Time next_remembered_;
  std::vector<std::string> profile_news_;

  SeriesWriter* writer_ = nullptr;
  bool marks_rewind_ = false;
  std::vector<EventScalar> scalars_;
  SeriesMerger merger_;
  Time first_printed_ = Time::max();
};

}  // namespace trainsitter

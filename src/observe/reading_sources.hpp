#pragma once

#include <array>
#include <deque>

#include "logs/text_reader.hpp"
#include "observe/log_set.hpp"
#include "observe/profile_follower.hpp"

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
  void go_live(SeriesWriter& writer, Time now);
  void begin_attempt(Time now);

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

  std::uint64_t console_bytes() const { return console_bytes_; }
  std::uint64_t output_bytes() const { return console_bytes_ + (logs_ ? logs_->bytes_read_live() : 0); }
  std::optional<Time> grew_at() const { return grew_at_; }
  bool follows_files() const { return logs_.has_value(); }
  bool files_have_ended() const { return logs_ && logs_->has_ended(); }
  std::optional<std::int64_t> parameters() const { return profile_ ? profile_->parameters() : std::nullopt; }

 private:
  SourceAnalysis& lead() const;
  void record_series_of(SourceAnalysis& source);
  void follow_logs(const Path& path);
  void remember_reading(Time now);

  AnalysisOptions analysis_;
  Path run_folder_;
  bool has_console_;
  std::unique_ptr<SourceAnalysis> console_;
  std::array<TextReader, 2> streams_;
  std::optional<LogSet> logs_;
  std::optional<ProfileFollower> profile_;
  std::unique_ptr<SourceAnalysis> probe_;
  TextReader probe_reader_{probe_->interpreter()};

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
};

}  // namespace trainsitter

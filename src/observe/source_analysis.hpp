#pragma once

#include <deque>

#include "judge/source_judge.hpp"
#include "logs/file_follower.hpp"
#include "logs/sources.hpp"
#include "logs/trackers/mlflow_follower.hpp"

namespace trainsitter {

struct AnalysisOptions {
  ReadOptions read;
  Limits limits;
  bool times_pauses = false;
};

// One source of a run's readings, with the judge of what it says.
class SourceAnalysis {
 public:
  SourceAnalysis(Path name, const AnalysisOptions& options)
      : name_{std::move(name)}, judge_{options.limits}, interpreter_{options.read, judge_} {
    if (options.times_pauses) judge_.time_pauses();
  }

  // Adds those that it does not follow yet.
  void follow(std::span<const Path> files);
  void follow(const Source& source);
  // Reads what the job printed into that source's W&B files, in place of their history.
  void follow_console_of(const SourceAnalysis& history);
  void move_to(const Path& file);
  // The job was restarted, and writes there from now on.
  void continue_in(const Source& source);
  void ignore_content_before(Time time);
  void never_wait();
  // We will see how the job exits, which outweighs a tracker's word that it ended well.
  void expect_exit() { expects_exit_ = true; }

  // Returns whether there was anything new, or the first file's error.
  Result<bool> poll(const ReadObserver& observer);
  void settle();
  void finish();

  // For a live job.
  void go_live(Time now);
  void set_arrival(Time now);

  struct Age {
    Seconds since_progress;
    Seconds since_written;
  };
  // By the files' times and the log's own stamps.
  Age age(Time now) const;
  // Judges a log that is read once, as overdue or not.
  void judge_age(Time now);

  std::optional<Time> modified() const;
  bool holds_text() const { return files_.empty() ? !mlflow_ : files_.front().format() == LogFormat::text; }
  bool holds_events() const { return !files_.empty() && files_.front().format() == LogFormat::events; }
  bool holds_wandb() const { return wandb_.started || (!files_.empty() && files_.back().format() == LogFormat::wandb); }
  // Null unless the source is a tracker's run.
  const TrackerRun* tracker_run() const;
  // Also by the exit that a tracker has recorded, if `exit` is not known. `readings` is the source that leads.
  std::optional<Failure> failure(const std::optional<JobExit>& exit, const SourceAnalysis& readings,
                                 const std::optional<std::string>& gpu_fault) const;
  bool has_ended() const { return !files_.empty() && files_.back().has_ended(); }
  std::optional<Error> binary_trouble() const;
  Seconds write_delay() const;
  // The steps stand in as a series until a loss is read.
  bool is_mere_count(std::string_view series) const { return series == "step" && judge_.loss_points() > 0; }
  Verdict verdict() const;

  const Path& name() const { return name_; }
  const std::string& run_id() const { return run_id_; }
  SourceJudge& judge() { return judge_; }
  const SourceJudge& judge() const { return judge_; }
  Interpreter& interpreter() { return interpreter_; }
  const Interpreter& interpreter() const { return interpreter_; }

 private:
  void note_clean_end();

  Path name_;
  SourceJudge judge_;
  Interpreter interpreter_;
  std::string run_id_;
  WandbRun wandb_;
  std::deque<FileFollower> files_;
  std::optional<MlflowFollower> mlflow_;
  bool goes_on_ = false;
  bool expects_exit_ = false;
  bool has_ended_well_ = false;
};

using SourceListener = std::function<void(SourceAnalysis&)>;

}  // namespace trainsitter

#pragma once

#include <memory>
#include <optional>

#include "judge/failure/failure_evidence.hpp"
#include "judge/finding_mirror.hpp"
#include "judge/fold_headings.hpp"
#include "judge/hang/stall.hpp"
#include "judge/numbers/goal_tracker.hpp"
#include "judge/numbers/number_detectors.hpp"
#include "judge/pace.hpp"
#include "judge/text_findings.hpp"
#include "judge/trial_tracker.hpp"
#include "judge/why/pauses.hpp"
#include "model/run_snapshot.hpp"

namespace trainsitter {

// Judges one source from its readings and text. It reads no clock and no file, so a live job, a stored run and an old
// log are judged alike.
class SourceJudge final : public ReadingSink {
 public:
  explicit SourceJudge(const Limits& limits);
  SourceJudge(const SourceJudge&) = delete;
  SourceJudge& operator=(const SourceJudge&) = delete;

  void on_loss_chosen(const LossChoice& choice) override;
  void on_reading(const Reading& reading) override;
  void on_work(Work work) override;
  void on_total_steps(std::int64_t total) override;
  void on_last_step(std::int64_t step) override;
  void on_metric(const Metric& metric, double value) override;
  void on_validation_loss(double loss) override;
  void on_loss_null_since(std::int64_t step) override;
  void on_other_loss_not_finite(std::string_view field, double value) override;
  void on_text(std::string_view line, std::optional<int> rank) override;
  void finish();

  // From a source that knows each step, and not only those with readings. It knows its loop's end too.
  void state_total(std::optional<std::int64_t> total) { stated_ = {total, stated_.value_or(Stated{}).loop_end}; }
  void state_step(std::int64_t step);
  void state_loop_end(LoopEnd end) {
    if (stated_) stated_->loop_end = end;
  }

  // It is told of each choice of loss, reading and validation loss, after they have been judged.
  void set_observer(ReadingSink& observer) { observer_ = &observer; }

  // For a stored run: what its series do not say of themselves.
  void recall(const Progress& recorded, std::span<const Trial> trials) {
    recalled_ = recorded;
    trials_.recall(trials);
  }
  std::vector<Trial> trials() const { return trials_.trials(progress()); }

  // From here on the job is live, and last made progress at `last_progress`.
  void go_live(Time last_progress);
  // The job is started again, and what it printed before says nothing of how it will end.
  void begin_attempt(Time now);
  // When the coming readings arrived.
  void set_now(Time now);
  void judge_silence(Time now);
  // A suspended job is not late.
  void excuse_silence(Time now) { go_live(now); }
  // For a log that is read once: how long ago it last showed progress, and last grew.
  void judge_age(Seconds since_progress, Seconds since_written);
  void set_write_delay(Seconds delay) { stall_.set_write_delay(delay); }
  // The job's readings are in another source, which has just grown. A dying job flushes it, so once proves nothing.
  void note_progress_elsewhere() { evidence_.note_bar_moved(); }

  // For the judge of a job's readings, when its text is in another source. Call it as either grows.
  void take_text_findings(SourceJudge& of_text);

  Progress progress() const;
  std::optional<Position> position() const { return last_ ? std::optional{last_->position} : std::nullopt; }
  bool has_readings() const { return last_.has_value(); }
  std::int64_t loss_points() const { return totals_.loss_points; }
  bool loss_is_broken() const { return last_ && has_broken_loss(*last_); }
  bool loss_stays_broken() const { return has_stepped_ && numbers_->non_finite().lasting_evidence(); }
  // In this attempt, perhaps before we came.
  bool has_stepped() const { return has_stepped_; }
  const std::string& loss_series() const { return totals_.loss_choice.series; }
  const std::optional<LoggedStep>& last_live_reading() const { return last_live_; }
  // The line may have overtaken the step before it.
  std::string_view pause_named_since(Time step) const { return pause_named_ > step - Seconds{1} ? pause_ : ""; }
  bool rise_lasts() const { return has_loss_of_attempt_ && numbers_->rise_lasts(); }
  TrainingStatus status(Time now) const;
  // Null unless it has been asked for, since it slows reading.
  Pauses* pauses() const { return pauses_.get(); }
  void time_pauses() { pauses_ = std::make_unique<Pauses>(); }
  const FoldHeadings& folds() const { return folds_; }
  LoopEnd loop_end() const;
  std::optional<Time> last_progress() const { return last_progress_; }
  Seconds patience() const { return stall_.patience(); }
  // `readings` is this judge, unless the job's readings are in another source than its text. `gpu_fault` is what the
  // driver reported as the job's progress ended.
  std::optional<Failure> failure(const std::optional<JobExit>& exit, const SourceJudge& readings,
                                 const std::optional<std::string>& gpu_fault = std::nullopt) const;

  FindingBook& book() { return book_; }
  const FindingBook& book() const { return book_; }

 private:
  struct Stated {
    std::optional<std::int64_t> total;
    LoopEnd loop_end;
  };

  Position with_stated_total(Position position) const;
  void judge(const Reading& reading);
  bool begin_trial(const Reading& reading);
  void judge_another_row(const Reading& reading);
  void note_progress();
  std::int64_t steps_taken() const;
  bool reached_total() const;

  Limits limits_;
  FindingBook book_;
  std::optional<NumberDetectors> numbers_;
  std::optional<Pace> pace_;
  StallDetector stall_;
  ReadingSink* observer_ = nullptr;
  std::unique_ptr<Pauses> pauses_;
  SignatureMatcher matcher_;
  FailureEvidence evidence_;
  TextFindings text_findings_{book_};
  FindingMirror of_other_text_{book_};
  std::int64_t steps_ = 0;       // Readings in this attempt, less those of a bar at step 0.
  std::int64_t steps_told_ = 0;  // Of those, how many the judge of the text has heard of.
  std::uint64_t text_revision_taken_ = 0;

  std::optional<Progress> recalled_;
  std::optional<Stated> stated_;
  Progress totals_;
  BestLevel best_loss_;
  GoalTracker goals_;
  FoldHeadings folds_;
  TrialTracker trials_;
  std::optional<Reading> last_;
  double best_validation_loss_ = 0;
  bool has_stepped_ = false;
  bool has_loss_of_attempt_ = false;
  bool is_step_broken_ = false;
  bool has_resumed_ = false;  // Since the last reading.
  std::optional<LoggedStep> first_live_;
  std::optional<LoggedStep> last_live_;
  std::int64_t stride_ = 1;
  bool counts_from_zero_ = false;

  std::optional<Time> now_;
  std::optional<Time> last_progress_;
  bool interval_is_whole_ = false;
  std::string_view pause_;
  Time pause_named_;
};

}  // namespace trainsitter

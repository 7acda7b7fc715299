#include "judge/source_judge.hpp"

#include <cmath>

#include "judge/failure/root_cause.hpp"
#include "judge/hang/pause_names.hpp"

namespace trainsitter {

SourceJudge::SourceJudge(const Limits& limits) : limits_{limits}, stall_{book_, limits_}, matcher_{limits.signatures} {
  numbers_.emplace(book_, limits_, LossChoice{});
  pace_.emplace(book_);
}

void SourceJudge::on_loss_chosen(const LossChoice& choice) {
  if (!choice.continues) {
    book_.forget_if([](const Finding& f) { return follows_from_series(f) || f.kind == FindingKind::slowdown; });
    totals_ = {};
    best_loss_ = {};
    trials_.forget_readings();
    last_.reset();
    has_stepped_ = false;
    first_live_.reset();
    // The steps that the probe has stated before a first loss are the same steps.
    if (pauses_ && !stated_) *pauses_ = {};
  }
  totals_.loss_choice = recalled_ && recalled_->loss_choice.series == choice.field ? recalled_->loss_choice : choice;
  numbers_.emplace(book_, limits_, totals_.loss_choice);
  if (observer_ != nullptr) observer_->on_loss_chosen(choice);
  pace_.emplace(book_);
}

void SourceJudge::on_reading(const Reading& reading) {
  if (!recalled_ && !stated_) return judge(reading);
  Reading restored = reading;
  restored.position = with_stated_total(reading.position);
  if (!recalled_) return judge(restored);
  restored.position.total_epochs = recalled_->position->total_epochs;
  restored.position.is_step = recalled_->position->is_step;
  if (!restored.position.is_step) restored.position.remaining.reset();
  judge(restored);
}

Position SourceJudge::with_stated_total(Position position) const {
  if (stated_ && position.is_step && stated_->total >= position.index) {
    position.total_steps = stated_->total;
    position.remaining = static_cast<double>(*stated_->total - position.index);
  }
  return position;
}

void SourceJudge::state_step(std::int64_t step) {
  on_work(Work::training_bar);
  if (!last_ || !last_->position.is_step) return;
  last_->position = with_stated_total({step, true, {}, last_->position.epoch, last_->position.total_epochs});
  has_stepped_ = true;
  if (!now_) return;
  last_live_ = {*now_, last_->position, last_live_ ? last_live_->loss : std::nullopt};
  if (!first_live_) first_live_ = last_live_;
}

LoopEnd SourceJudge::loop_end() const {
  if (reached_total()) return LoopEnd::complete;
  if (stated_) return stated_->loop_end;
  // Some jobs print such a line after each epoch.
  const bool is_habit = evidence_.loop_end() == LoopEnd::announced && evidence_.has_gone_on_after_end() && last_ &&
                        last_->position.remaining;
  return is_habit ? LoopEnd::none : evidence_.loop_end();
}

// The detectors count in steps, so of further rows they see only a NaN, and that once.
void SourceJudge::judge_another_row(const Reading& reading) {
  totals_.loss_choice.has_rows = true;
  if (has_broken_loss(reading) && !std::exchange(is_step_broken_, true)) numbers_->judge(reading);
  if (observer_ != nullptr) observer_->on_reading(reading);
  totals_.loss = reading.loss;
  ++totals_.loss_points;
  last_->loss = reading.loss;
  last_->grad_norm = reading.grad_norm;
}

bool SourceJudge::begin_trial(const Reading& reading) {
  if (!trials_.begins_at(reading, {has_resumed_, loop_end() != LoopEnd::none, now_.has_value(), stated_.has_value()}))
    return false;
  trials_.begin_next(progress());
  if (observer_ != nullptr) observer_->on_next_trial();
  return true;
}

void SourceJudge::judge(const Reading& reading) {
  const bool may_be_row = reading.is_another_row || (recalled_ && totals_.loss_choice.has_rows);
  if (may_be_row && reading.loss && last_ && last_->position.index == reading.position.index)
    return judge_another_row(reading);
  const bool begins_trial = trials_.may_begin_at(reading) && begin_trial(reading);
  trials_.take(reading);
  is_step_broken_ = has_broken_loss(reading);
  const std::optional<Seconds> interval = pace_->add(reading);
  if (now_) {
    note_progress();
  } else if (interval && last_) {
    stall_.judge_gap(*interval, last_->position);
  }
  if (reading.rewound) evidence_.note_rewind();
  if (!reading.from_bar) evidence_.note_reading();
  if (std::exchange(has_resumed_, false) || (!last_ && reading.position.step() > 1000)) numbers_->note_resume();
  // A bar is drawn before its first step.
  if (reading.loss || reading.position.index > 0) {
    ++steps_;
    reading.from_bar ? text_findings_.note_step() : text_findings_.note_reading(reading.position.step());
  }
  numbers_->judge(reading);
  if (pauses_) pauses_->take_reading(reading);
  if (observer_ != nullptr) observer_->on_reading(reading);

  const std::int64_t index = reading.position.index;
  if (!last_) counts_from_zero_ = index == 0 && reading.position.is_step;
  if (last_ && index > last_->position.index) stride_ = index - last_->position.index;
  totals_.rewinds += reading.rewound && !begins_trial ? 1 : 0;
  if (reading.loss) {
    has_loss_of_attempt_ = true;
    totals_.loss = reading.loss;
    if (totals_.loss_points++ == 0) totals_.first_loss = reading.loss;
    if (!has_broken_loss(reading)) best_loss_.add(*reading.loss);
  }
  last_ = reading;
  has_stepped_ = true;
  if (!now_) return;
  last_live_ = {reading.time.value_or(*now_), reading.position, hides_nan(reading) ? std::nan("") : reading.loss};
  if (!first_live_) first_live_ = last_live_;
}

void SourceJudge::on_text(std::string_view line, std::optional<int> rank) {
  if (totals_.loss_points == 0 && tells_of_resume(line)) has_resumed_ = true;
  const LineMatch match = evidence_.read(line, rank, matcher_);
  text_findings_.set_contexts(evidence_.context().of_output());
  if (match.finding != nullptr) text_findings_.take_line(*match.finding, line);
  if (match.signature != nullptr && evidence_.loop_end() != LoopEnd::none) text_findings_.note_finish();
  if (now_) folds_.read(line, *now_);
  trials_.read(line);
  if (match.signature != nullptr && loop_end() == LoopEnd::none) trials_.note_failure();
  if (pauses_) pauses_->take_text(line);
  if (const std::string_view pause = now_ ? pause_named_in(line) : ""; !pause.empty())
    std::tie(pause_, pause_named_) = std::pair{pause, *now_};
}

void SourceJudge::on_work(Work work) {
  if (work == Work::training_bar) {
    evidence_.note_bar_moved();
    if (steps_ > 0) text_findings_.note_step();
  } else {
    evidence_.note_other_bar();
  }
  if (now_) note_progress();
}

std::int64_t SourceJudge::steps_taken() const {
  if (steps_ == 0 || !last_) return 0;
  // An epoch is many steps, and so is the way to a reading at a high step.
  constexpr std::int64_t steps_in_epoch = 10;
  const Position& position = last_->position;
  return std::max(steps_, position.is_step ? position.index : steps_ * steps_in_epoch);
}

void SourceJudge::take_text_findings(SourceJudge& of_text) {
  if (&of_text == this) return;
  // A source that has readings of its own has heard of the steps already.
  if (std::exchange(steps_told_, steps_) < steps_ && of_text.steps_ == 0) of_text.text_findings_.note_step();
  if (loop_end() != LoopEnd::none) of_text.text_findings_.note_finish();
  if (std::exchange(text_revision_taken_, of_text.book_.revision()) == of_text.book_.revision()) return;
  SourceFindings found{.findings = of_text.book_.all()};
  std::erase_if(found.findings, [](const Finding& finding) { return !finding.from_text; });
  of_other_text_.update(found);
  book_.set_time(now_);
}

void SourceJudge::note_progress() {
  const Seconds silence = *now_ - last_progress_.value_or(*now_);
  // The wait for the first reading is start-up, and no guide to later pauses.
  if (interval_is_whole_ && has_stepped_) stall_.learn_interval(silence);
  stall_.note_progress(silence);
  interval_is_whole_ = true;
  last_progress_ = now_;
}

void SourceJudge::on_total_steps(std::int64_t total) {
  if (!last_ || !last_->position.is_step || last_->position.total_steps || total < last_->position.index) return;
  last_->position.total_steps = total;
  last_->position.remaining = static_cast<double>(total - last_->position.index);
}

void SourceJudge::on_last_step(std::int64_t step) {
  if (last_ && !last_->position.is_step) last_->position = {step, true, step, last_->position.epoch, {}, 0};
}

void SourceJudge::on_metric(const Metric& metric, double value) {
  goals_.take(metric, value, position());
  trials_.take(metric, value);
  if (last_) numbers_->judge_metric(metric, value, last_->position);
  if (observer_ != nullptr) observer_->on_metric(metric, value);
}

void SourceJudge::on_validation_loss(double loss) {
  evidence_.note_result();
  if (last_) numbers_->judge_validation(loss, last_->position);
  if (last_ && std::isfinite(loss) && (!totals_.best_validation || loss < best_validation_loss_)) {
    best_validation_loss_ = loss;
    totals_.best_validation = last_->position;
  }
  if (pauses_) pauses_->note_evaluation();
  if (observer_ != nullptr) observer_->on_validation_loss(loss);
}

void SourceJudge::on_loss_null_since(std::int64_t step) { numbers_->non_finite().judge_nulls(step); }

void SourceJudge::on_other_loss_not_finite(std::string_view field, double value) {
  if (last_) numbers_->non_finite().judge_other_loss(field, value, last_->position);
}

void SourceJudge::finish() {
  numbers_->finish();
  if (reached_total()) text_findings_.note_finish();
}

void SourceJudge::go_live(Time last_progress) {
  now_ = last_progress_ = last_progress;
  interval_is_whole_ = false;
  pace_->skip_interval();
  if (pauses_) pauses_->skip_interval();
}

void SourceJudge::begin_attempt(Time now) {
  stall_.note_restart();
  has_resumed_ = true;
  evidence_ = {};
  folds_ = {};
  text_findings_.begin_attempt();
  steps_ = steps_told_ = 0;
  state_loop_end(LoopEnd::none);
  numbers_->non_finite().begin_attempt();
  has_stepped_ = has_loss_of_attempt_ = false;
  first_live_.reset();
  last_live_.reset();
  go_live(now);
}

void SourceJudge::set_now(Time now) {
  now_ = now;
  book_.set_time(now);
  evidence_.set_now(now);
}

void SourceJudge::judge_silence(Time now) {
  set_now(now);
  if (!last_progress_ || loop_end() != LoopEnd::none) return;
  stall_.judge(now - *last_progress_, has_stepped_ ? std::optional{last_->position} : std::nullopt);
}

TrainingStatus SourceJudge::status(Time now) const {
  const Time last_progress = last_progress_.value_or(now);
  const auto usual = stall_.usual_interval();
  return {.progress = progress(),
          .loop_end = loop_end(),
          .has_stepped = has_stepped_,
          .first = first_live_,
          .last = last_live_,
          .last_progress = last_progress,
          .usual_interval = usual,
          .longest_pause = stall_.longest_pause(),
          .is_stepping = has_stepped_ && usual && loop_end() == LoopEnd::none &&
                         now - last_progress <= std::max(2 * *usual, Seconds{3}),
          .pause = std::string{pause_named_since(last_progress)},
          .loss_stays_broken = loss_stays_broken(),
          .rise_lasts = rise_lasts()};
}

void SourceJudge::judge_age(Seconds since_progress, Seconds since_written) {
  if (!last_ || loop_end() != LoopEnd::none) return;
  // With neither a total nor a pace, nothing says that another step is due at all.
  const bool nothing_due = !last_->position.remaining && !stall_.knows_pace();
  if ((since_written > std::chrono::days{1} || nothing_due) && since_written > patience()) {
    return stall_.report_age(since_written, last_->position);
  }
  stall_.judge(since_progress, last_->position);
}

bool SourceJudge::reached_total() const {
  if (stated_) return stated_->loop_end == LoopEnd::complete;
  if (!last_ || !last_->position.remaining) return false;
  // The last steps may not be due a reading, and a count from 0 ends one short.
  const auto stride = static_cast<double>(stride_);
  return *last_->position.remaining - (counts_from_zero_ ? 1 : 0) < stride;
}

Progress SourceJudge::progress() const {
  Progress progress = totals_;
  progress.best_loss = best_loss_.best();
  progress.best_is_mean = best_loss_.is_mean();
  progress.goal = goals_.goal();
  if (!last_) return progress;
  progress.position = last_->position;
  progress.grad_norm = last_->grad_norm;
  progress.step_time = pace_->step_time();
  // Trainers print their closing line after any stop, so a total outweighs it.
  progress.finished =
      loop_end() == LoopEnd::complete || (loop_end() == LoopEnd::announced && !last_->position.remaining);
  if (last_->position.remaining && progress.step_time) progress.eta = *last_->position.remaining * *progress.step_time;
  return progress;
}

std::optional<Failure> SourceJudge::failure(const std::optional<JobExit>& exit, const SourceJudge& readings,
                                            const std::optional<std::string>& gpu_fault) const {
  Circumstances circumstances{exit, readings.reached_total()};
  if (readings.loss_stays_broken())
    circumstances.lasting_non_finite = readings.numbers_->non_finite().lasting_evidence();
  circumstances.gpu_fault = gpu_fault;
  circumstances.steps = std::max(steps_taken(), readings.steps_taken());
  circumstances.had_finite_loss = readings.best_loss_.best().has_value();
  return find_root_cause(evidence_, circumstances);
}

}  // namespace trainsitter

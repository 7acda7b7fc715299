#include "judge/trial_tracker.hpp"

#include <re2/re2.h>

#include <cmath>

#include "base/secrets.hpp"
#include "base/text.hpp"

namespace trainsitter {

constexpr std::size_t most_trials = 256;

void TrialTracker::recall(std::span<const Trial> trials) { recalled_.emplace(trials.begin(), trials.end()); }

void TrialTracker::forget_readings() {
  ended_.clear();
  start_.reset();
  first_.reset();
  first_loss_ = last_loss_ = std::nullopt;
}

void TrialTracker::read(std::string_view line) {
  static const RE2 heading{R"(\[HYDRA\]\s+#(\d{1,6}) :(.*))", RE2::Latin1};
  const auto given_in = [](std::string_view text) {
    const std::vector<std::string_view> words = split_at_spaces(text);
    return hyperparameters_in(mask_secrets(std::vector<std::string>{words.begin(), words.end()}));
  };
  if (constexpr std::string_view error = "Error executing job with overrides: ["; line.starts_with(error)) {
    std::string overrides{line.substr(error.size())};
    static const RE2 punctuation{R"(^'|', '|'\]\s*$)", RE2::Latin1};
    RE2::GlobalReplace(&overrides, punctuation, " ");
    blamed_ = given_in(overrides);
  }
  std::size_t number = 0;
  if (std::string overrides;
      line.contains("[HYDRA]") && RE2::PartialMatch({line.data(), line.size()}, heading, &number, &overrides))
    heading_ = {number, given_in(overrides)};
}

bool TrialTracker::begins_at(const Reading& reading, const Circumstances& circumstances) const {
  if (!first_ || ended_.size() + 1 == most_trials) return false;
  if (recalled_) {
    const std::size_t next = ended_.size() + 1;
    // A point is stored a moment after it has been judged.
    return next < recalled_->size() && reading.time > (*recalled_)[next - 1].ended &&
           (reading.rewound || reading.time >= (*recalled_)[next].began);
  }
  if (heading_) return !circumstances.is_restarted || !own_heading_ || heading_->number != own_heading_->number;
  if (circumstances.is_restarted || has_failed_ || reading.position.index > *start_ + 1) return false;
  if (circumstances.is_stated) return true;
  // A count that only begins anew with each epoch finds the loss where it was.
  const bool goes_on =
      reading.loss && last_loss_ && std::abs(*reading.loss - *last_loss_) < std::abs(*first_loss_ - *last_loss_) / 4;
  // In an old log, one that was cut short may have been launched again.
  return !goes_on && (circumstances.has_ended || circumstances.is_live);
}

void TrialTracker::begin_next(const Progress& whole) {
  ended_.push_back(present(whole));
  own_heading_.reset();
  first_.reset();
  first_loss_ = last_loss_ = std::nullopt;
  best_loss_ = {};
  goals_ = {};
}

void TrialTracker::take(const Reading& reading) {
  if (heading_) own_heading_ = std::exchange(heading_, std::nullopt);
  // A count that goes back, but not to its start, is that of a training beside this one.
  are_mixed_ |= reading.rewound && first_ && !own_heading_ && !has_failed_ && !recalled_ && !ended_.empty() &&
                reading.position.index > *start_ + 1;
  has_failed_ = false;
  if (!first_) first_ = reading;
  if (!start_) start_ = reading.position.index;
  last_ = reading;
  if (!reading.loss) return;
  if (!first_loss_) first_loss_ = reading.loss;
  last_loss_ = reading.loss;
  if (has_several() && std::isfinite(*reading.loss)) best_loss_.add(*reading.loss);
}

void TrialTracker::take(const Metric& metric, double value) {
  if (has_several()) goals_.take(metric, value, last_.position);
}

Trial TrialTracker::present(const Progress& whole) const {
  Trial trial{whole, first_->time, last_.time};
  if (own_heading_) {
    trial.hyperparameters = own_heading_->hyperparameters;
    trial.number = own_heading_->number;
  }
  Progress& progress = trial.progress;
  progress.position = last_.position;
  progress.eta.reset();
  if (!has_several()) return trial;
  progress.first_loss = first_loss_;
  progress.loss = last_loss_;
  progress.best_loss = best_loss_.best();
  progress.best_is_mean = best_loss_.is_mean();
  progress.goal = goals_.goal();
  return trial;
}

std::vector<Trial> TrialTracker::trials(const Progress& whole) const {
  if (!has_several()) return {};
  std::vector<Trial> all = ended_;
  all.push_back(present(whole));
  for (Trial& trial : all) trial.has_failed = trial.number && trial.hyperparameters == blamed_;
  for (std::size_t at = 0; recalled_ && at < all.size(); ++at) {
    all[at].hyperparameters = (*recalled_)[at].hyperparameters;
    all[at].number = (*recalled_)[at].number;
    all[at].has_failed = (*recalled_)[at].has_failed;
    all[at].progress.finished = (*recalled_)[at].progress.finished;
    all[at].progress.step_time = (*recalled_)[at].progress.step_time;
  }
  return all;
}

}  // namespace trainsitter

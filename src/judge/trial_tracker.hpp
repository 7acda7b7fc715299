#pragma once

#include "judge/numbers/goal_tracker.hpp"

namespace trainsitter {

// Tells the trials that follow each other in one command from restarts, and keeps the result of each.
class TrialTracker {
 public:
  struct Circumstances {
    bool is_restarted = false;
    bool has_ended = false;  // The steps before it had come to their end.
    bool is_live = false;
    bool is_stated = false;  // The probe gives the steps.
  };

  // For a stored run, whose series do not say where they begin.
  void recall(std::span<const Trial> trials);
  // They are about to come again, with another loss.
  void forget_readings();
  void read(std::string_view line);
  void note_failure() { has_failed_ = true; }

  bool may_begin_at(const Reading& reading) const { return reading.rewound || heading_ || recalled_; }
  bool begins_at(const Reading& reading, const Circumstances& circumstances) const;
  // `whole` is the progress of all readings so far.
  void begin_next(const Progress& whole);
  void take(const Reading& reading);
  void take(const Metric& metric, double value);

  bool has_several() const { return !ended_.empty() && !are_mixed_; }
  // None unless there are several.
  std::vector<Trial> trials(const Progress& whole) const;

 private:
  Trial present(const Progress& whole) const;

  struct Heading {
    std::size_t number = 0;
    Hyperparameters hyperparameters;
  };

  std::vector<Trial> ended_;
  std::optional<std::vector<Trial>> recalled_;
  std::optional<Heading> heading_;         // Since the last reading.
  std::optional<Hyperparameters> blamed_;  // Those of the trial that Hydra says has failed.
  std::optional<std::int64_t> start_;      // The first trial's first step.
  bool has_failed_ = false;
  bool are_mixed_ = false;  // Several trainings print at once.

  // Of the present one.
  std::optional<Heading> own_heading_;
  std::optional<Reading> first_;
  Reading last_;
  std::optional<double> first_loss_;
  std::optional<double> last_loss_;
  BestLevel best_loss_;
  GoalTracker goals_;
};

}  // namespace trainsitter

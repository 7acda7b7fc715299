#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "base/clock.hpp"
#include "model/metric.hpp"
#include "model/series.hpp"

namespace trainsitter {

// Where in the training a reading was taken.
struct Position {
  // The axis of every series: the step if there is one, else the epoch or a count of readings.
  std::int64_t index = 0;
  // Whether `index` is the run's global step.
  bool is_step = false;
  std::optional<std::int64_t> total_steps;
  std::optional<double> epoch;
  std::optional<double> total_epochs;
  // What is left to do, in units of `index`.
  std::optional<double> remaining;

  std::optional<std::int64_t> step() const { return is_step ? std::optional{index} : std::nullopt; }
};

// "step 1,200", "epoch 3" or "reading 17"
std::string describe(const Position& position);

struct Reading {
  Position position;
  std::optional<double> loss;  // Absent if the job reports only its steps.
  std::optional<double> grad_norm;
  std::optional<Time> time;
  std::optional<Seconds> stated_step_time;  // What the job itself says that a step takes.
  bool rewound = false;                     // The job has resumed or started again since the reading before.
  bool is_another_row = false;              // Of the same step: a micro-batch, or a rank without a label.
  bool from_bar = false;                    // Taken once the bar had moved on, so it may be older than recent text.
};

// The field that was taken as the training loss.
struct LossChoice {
  std::string field;   // As the job wrote it. Empty if the job reports only its steps.
  std::string series;  // Differs from `field` if two kinds of line use that name.
  // Reinforcement-learning and adversarial objectives need not fall, and may be zero or negative.
  bool wanders = false;
  bool beside_reward = false;  // That is the only reason to think so.
  bool has_rows = false;       // Some steps have several readings.
  bool on_bar = false;         // Bars often show the epoch's mean so far.
  // A later stage of the run. Otherwise the choice corrects the one before, and its readings come again from the start.
  bool continues = false;
};

// Receives the points of all series.
using SeriesListener = std::function<void(std::int64_t index, std::optional<Time>, std::span<const SeriesValue>)>;

// Receives each line of text with the time of its arrival, or else of its stamp.
using LineListener = std::function<void(std::string_view, std::optional<Time>)>;

enum class Work : std::uint8_t { training_bar, other };

// Receives what a reader finds. Every call is optional, so the defaults do nothing.
class ReadingSink {
 public:
  virtual ~ReadingSink() = default;

  virtual void on_loss_chosen(const LossChoice& /*choice*/) {}
  // The reading that follows is the first of another trial.
  virtual void on_next_trial() {}
  virtual void on_reading(const Reading& /*reading*/) {}
  // A counter advanced without a reading: a bar between two logged steps, or an evaluation.
  virtual void on_work(Work /*work*/) {}
  // The run's length is stated, perhaps after its readings.
  virtual void on_total_steps(std::int64_t /*total*/) {}
  // A run whose readings had no steps turns out to have taken this many.
  virtual void on_last_step(std::int64_t /*step*/) {}
  virtual void on_validation_loss(double /*loss*/) {}
  // A point of a series whose name says what it measures. One on a reading comes after that reading.
  virtual void on_metric(const Metric& /*metric*/, double /*value*/) {}
  // The steps go on, and their loss has been null for longer than ever before.
  virtual void on_loss_null_since(std::int64_t /*step*/) {}
  // A training loss other than the chosen one, or a part of it, is NaN or infinite.
  virtual void on_other_loss_not_finite(std::string_view /*field*/, double /*value*/) {}

  // A line that is more than a reading, without its colours and rank label.
  virtual void on_text(std::string_view /*line*/, std::optional<int> /*rank*/) {}
};

}  // namespace trainsitter

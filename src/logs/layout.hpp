#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "logs/read_options.hpp"
#include "logs/record_outline.hpp"
#include "model/series.hpp"

namespace trainsitter {

enum class CounterKind : std::uint8_t {
  none,
  bare,      // A number that only opens the line.
  fraction,  // "20/500" or "batch 20": within an epoch if there are epochs.
  step,      // Called a step. Time shows whether it starts again with each epoch.
  global,
};

// Where a time is, and how to turn it into seconds.
struct TimeSlot {
  Slot slot = no_slot;
  ValueKind kind = ValueKind::none;
  double scale = 1;
  bool opens_record = false;

  explicit operator bool() const { return slot != no_slot; }
};

// What each value of a record means. Worked out once for all records with the same outline.
struct Layout {
  struct Column {
    std::string name;
    Slot slot = no_slot;
    bool is_training_loss = false;
    bool is_metric = false;      // Its name says that it is measured, and no setting.
    bool may_be_prose = false;   // "Using 8 workers"
    Slot mean_so_far = no_slot;  // The 0.6 of "0.5 (0.6)".
  };
  std::vector<Column> columns;

  Slot loss = no_slot;
  std::string loss_name;
  double loss_fit = 0;
  bool wanders = false;
  bool beside_reward = false;
  std::vector<std::string> nulls;
  Slot validation_loss = no_slot;
  Slot grad_norm = no_slot;
  Slot rank = no_slot;

  CounterKind counter = CounterKind::none;
  std::string counter_name;
  Slot count = no_slot;
  std::string second_counter_name;  // Another that may count the same.
  Slot second_count = no_slot;
  double count_scale = 1;  // 1,000 in "step 12K".
  Slot count_total = no_slot;
  double total_scale = 1;
  Slot epoch = no_slot;
  Slot total_epochs = no_slot;
  Slot declared_steps = no_slot;
  double declared_steps_fit = 0;
  double declared_steps_scale = 1;

  TimeSlot stamp;
  TimeSlot elapsed;
  TimeSlot step_time;
  Slot step_rate = no_slot;

  bool bar = false;
  bool foreign_bar = false;
  bool keyed = false;
  bool validation = false;
  bool summary = false;
  bool closing = false;    // The averages that a trainer prints when it is done.
  Slot runtime = no_slot;  // On that line.
  bool has_metric = false;
  bool counts_whole_run = false;  // A bar that says so.
  bool labelled_bar = false;
  bool repeats_count = false;  // A step that comes twice is a reading each time.

  bool names_a_step() const {
    return counter >= CounterKind::step || (counter_name == "batch" && count_total != no_slot && !bar);
  }

  // The interpreter's notes, kept here to spare it a look-up for each record.
  struct Notes {
    struct Target {
      Slot slot;
      SeriesId series;
    };
    std::optional<std::vector<Target>> targets;
    std::size_t track_place = 0;
    std::uint64_t track_id = 0;
  } notes;
};

Layout make_layout(RecordOutline outline, const ReadOptions& options);

}  // namespace trainsitter

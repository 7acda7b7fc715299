#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "logs/step_counter.hpp"
#include "model/reading.hpp"

namespace trainsitter {

// One record's worth of a track, before its place in the run is known.
struct Sample {
  Counters counters;
  std::optional<double> loss;
  std::optional<double> grad_norm;
  std::optional<Time> time;
  std::optional<Seconds> elapsed;
  std::optional<Seconds> step_time;
  std::optional<int> rank;
  const void* wording = nullptr;  // Differs between lines that are worded differently.
  bool bar = false;
  bool own_count = false;  // The count tells readings apart, so a second record with it is a copy.
  std::vector<SeriesValue> values;
};

class Track;

// Hears of each reading that a track has placed.
class TrackListener {
 public:
  virtual ~TrackListener() = default;
  virtual void on_track_reading(Track& track, const Reading& reading, std::span<const SeriesValue> values) = 0;
  // Another line about that reading, which may have values that the first had not.
  virtual void on_track_extras(const Reading& reading, std::span<const SeriesValue> values) = 0;
};

// The records that report one loss against one kind of counter. A log has several: readings, epoch summaries, a
// setting that happens to be called "loss". A track turns its records into readings, without redraws and copies.
class Track {
 public:
  explicit Track(TrackListener& listener) : listener_{&listener} {}

  // Says how the sample moved the count: `same` for a redraw or a copy.
  Move take(const Sample& sample, const DeclaredTotals& totals);

  // A bar's last word on a position is known only when it moves on, unless the log ends or the word is NaN.
  void release_bar();
  void release_bar_if_not_finite();

  // A file that is rewritten whole brings its old readings again.
  void expect_repeats() { first_sample_after_rewrite_ = readings_ > 0; }

  std::int64_t readings() const { return readings_; }

 private:
  bool is_copy(const Sample& sample, Move move) const;
  Move take_another_row(const Sample& sample);
  bool skips_as_repeat(const Sample& sample);
  void redraw(const Sample& sample);
  void fill(const Sample& sample);
  std::optional<Time> time_of(const Sample& sample, Move move);
  void emit(std::span<const SeriesValue> values);

  TrackListener* listener_;
  StepCounter counter_;
  Reading reading_;
  std::vector<SeriesValue> last_values_;
  const void* last_wording_ = nullptr;
  std::size_t width_ = 0;
  std::optional<int> leading_rank_;
  std::int64_t readings_ = 0;
  std::int64_t copies_ = 0;
  bool bar_held_ = false;

  std::optional<bool> has_stamps_;
  Seconds elapsed_before_{0};
  Seconds last_elapsed_{0};
  bool elapsed_accumulates_ = true;

  std::optional<double> first_loss_;
  bool first_sample_after_rewrite_ = false;
  bool skipping_repeats_ = false;
  std::int64_t samples_ = 0;
  std::int64_t repeats_seen_ = 0;
};

}  // namespace trainsitter

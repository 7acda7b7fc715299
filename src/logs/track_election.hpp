#pragma once

#include <memory>
#include <string>
#include <vector>

#include "logs/epoch_before_slash.hpp"
#include "logs/null_losses.hpp"
#include "logs/track.hpp"

namespace trainsitter {

// Where a track without a counter of its own finds its step.
enum class StepSource : std::uint8_t { undecided, nobody, bar, step_line };

struct Candidate final : Track {
  using Track::Track;

  std::uint64_t id = 0;
  std::string key;
  LossChoice choice;
  SeriesId series = 0;
  int standing = 0;   // Any real loss outranks a guessed one, which outranks bare steps.
  double weight = 0;  // Of one reading.
  std::int64_t readings_needed = 1;
  bool has_counter = false;
  bool has_grad_norm = false;
  std::string counter_name;
  std::string twin_counter_name;  // Of a counter that agrees with that one.
  NullLosses null_losses;
  StepSource step_source = StepSource::undecided;
  EpochBeforeSlash epoch_before_slash;

  std::vector<Reading> backlog;
  bool may_be_chatter = false;
  std::vector<std::vector<SeriesValue>> held_values;  // Of the backlog, until it is known not to be.
  std::int64_t readings_unanswered = 0;               // Since the leader's last.
};

// Decides, as a log streams past, which of its tracks is the training loss: the one with the most readings, weighted
// by how much its name and counter look the part. Only the leader's readings reach the sink.
class TrackElection final : private TrackListener {
 public:
  TrackElection(SeriesTable& series, ReadingSink& sink, const ReadOptions& options)
      : series_{series}, sink_{sink}, options_{options} {}

  Candidate& candidate_for(Layout& layout, bool counters_agree);
  Candidate* leader() const { return leader_; }
  bool is_full() const;
  std::int64_t last_index() const { return last_index_; }

  template <typename Action>
  void for_each(Action action) {
    for (const auto& candidate : candidates_) action(*candidate);
  }

  void set_series_listener(SeriesListener listener) { series_listener_ = std::move(listener); }
  void record(std::int64_t index, std::optional<Time> time, std::span<const SeriesValue> values);

 private:
  void on_track_reading(Track& track, const Reading& reading, std::span<const SeriesValue> values) override;
  void on_track_extras(const Reading& reading, std::span<const SeriesValue> values) override;
  std::size_t place_for(const std::string& key, const Layout& layout, bool counters_agree);
  std::unique_ptr<Candidate> nominate(const std::string& key, const Layout& layout);
  void store(std::int64_t index, std::optional<Time> time, std::span<const SeriesValue> values);
  void tell_metrics(std::span<const SeriesValue> values);
  void consider(Candidate& challenger, const Reading& reading);

  SeriesTable& series_;
  ReadingSink& sink_;
  const ReadOptions& options_;
  std::vector<Metric> metrics_;  // By series.
  bool has_metrics_ = false;
  SeriesListener series_listener_;
  std::vector<std::unique_ptr<Candidate>> candidates_;
  Candidate* leader_ = nullptr;
  std::uint64_t nominations_ = 0;
  std::int64_t last_index_ = 0;
};

}  // namespace trainsitter

#pragma once

#include "model/job_control.hpp"
#include "model/run_snapshot.hpp"

namespace trainsitter {

// Why we are stopping the job.
struct StopOrder {
  enum class Ground : std::uint8_t {
    hang,
    non_finite,
    rise,        // Of a loss that is still finite.
    time_limit,  // It is to be requeued.
    final,       // Nothing follows.
  };

  Ground ground{};
  Haste haste{};
  std::optional<Failure> failure;  // Nothing if the job has done no wrong.
  std::optional<Onset> onset;

  bool operator==(const StopOrder&) const = default;
};

template <>
struct EnumNames<StopOrder::Ground> {
  static constexpr std::string_view names[] = {"hang", "non_finite", "rise", "time_limit", "final"};
};

// A good checkpoint, and what the job had logged when it was written.
struct Save {
  Time written;
  std::int64_t step = 0;
  std::optional<double> loss;
  double loss_noise = 0;
  std::optional<double> loss_at_start;

  // Its losses never change, and may be NaN.
  bool operator==(const Save& other) const { return written == other.written && step == other.step; }
};

// A checkpoint, as far as is needed to know it again.
struct CheckpointMark {
  std::string path;
  Time written;
  std::optional<std::int64_t> step;

  bool operator==(const CheckpointMark&) const = default;
};

// A restart that has been decided on, and not made yet.
struct RestartPlan {
  Time decided;
  Seconds delay{0};
  std::optional<Onset> before;
  bool distrusts_checkpoint = false;
  bool has_tried_requeue = false;
  std::optional<Time> unreadable_since;
  std::optional<Time> waits_for_gpus_since;
  bool is_announced = false;
  std::optional<CheckpointMark> checkpoint;
  std::vector<std::string> obstacles;

  bool operator==(const RestartPlan&) const = default;
};

struct SaveOrder {
  std::int64_t id = 0;
  Time made;
  bool holds = false;     // The job is to be stopped next.
  bool is_timed = false;  // Only --save-every asked for it.

  bool operator==(const SaveOrder&) const = default;
};

// What is known and decided of one start of the job.
struct AttemptState {
  int number = 0;
  std::optional<CheckpointMark> given;
  std::vector<std::string> obstacles;  // Newer bad checkpoints, which stay until the job has really started.
  std::int64_t stage_reached = 0;      // Rounded down to a power of 2, so that the state seldom changes.
  Time stage_began;
  bool follows_rise = false;
  bool has_seen_checkpoint = false;
  bool is_asked_to_stop = false;
  bool has_told_of_sparing = false;  // That a hang or a rise is left alone.
  std::optional<SaveOrder> order;    // The latest.
  std::optional<Time> served_request;
  int reasons_to_hold = 0;
  std::optional<StopOrder> stop;
  bool is_over = false;
  std::optional<Failure> failure;
  bool has_given_up = false;
  std::optional<RestartPlan> restart;

  bool operator==(const AttemptState&) const = default;
};

// The scheduler's warning of the time limit.
struct TimeWarning {
  std::optional<CheckpointMark> newest_checkpoint;
  bool steps_were_over = false;

  bool operator==(const TimeWarning&) const = default;
};

// Where something has happened, and how many times in a row.
struct Recurrence {
  std::optional<std::int64_t> step;
  int times = 0;

  int times_at(std::optional<std::int64_t> other) const;
  void note(std::optional<std::int64_t> at) { *this = {at, times_at(at) + 1}; }

  bool operator==(const Recurrence&) const = default;
};

// All that the policy remembers of a run. It is saved before each action, so a new watcher decides as the old would.
struct PolicyState {
  int allocation = 0;
  std::optional<TimeWarning> warning;
  bool is_held = false;
  bool has_told_of_loop = false;
  bool has_told_of_saves = false;
  bool has_told_of_no_room = false;
  std::int64_t restarts = 0;
  std::optional<std::int64_t> furthest_step;
  std::optional<std::int64_t> furthest_checkpoint;
  int fruitless_attempts = 0;
  Seconds longest_pause{0};
  Recurrence hangs;
  Recurrence failures;
  std::optional<std::int64_t> last_non_finite;
  std::optional<std::int64_t> rolled_back_until;  // A rise that begins by this step has had its one rollback.
  std::vector<Cause> retried;                     // One entry for each time that --retry-args were taken up.
  std::vector<Save> saves;                        // The latest.
  AttemptState attempt;

  bool operator==(const PolicyState&) const = default;
};

std::string encode(const PolicyState& state);
// What cannot be read takes its default.
PolicyState decode_policy_state(std::string_view text);

// Logged steps differ a little from one attempt to the next.
inline std::int64_t margin_at(std::int64_t step) { return std::max<std::int64_t>(2, step / 200); }

}  // namespace trainsitter

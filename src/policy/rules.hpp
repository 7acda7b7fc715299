#pragma once

#include "policy/policy.hpp"

// The parts of decide().
namespace trainsitter {

inline constexpr int most_fruitless_attempts = 3;

// While the job runs.
void consider_stopping(Decision& decision, const Situation& situation);
void consider_probe(Decision& decision, const Situation& situation);
// Once it has ended.
void conclude_attempt(PolicyState& state, const Situation& situation);
void consider_going_on(Decision& decision, const Situation& situation);

RunOutcome outcome_of(const PolicyState& state, const Situation& situation);

// Of the findings on numbers that are open. A NaN often ends a rise that began well before it.
Onset onset_of_trouble(const PolicyState& state, const Situation& situation);
// A checkpoint of this attempt that shows NaN in a job whose loss we cannot read.
const CheckpointReport* checkpoint_with_nan(const PolicyState& state, const RunSnapshot& run);
Failure failure_for(const CheckpointReport& with_nan);
std::string advice_on_resuming(const ProbeFacts& probe);
bool will_finish_in_time(const Situation& situation);
bool has_saved_since_warning(const PolicyState& state, const RunSnapshot& run);
// Its steps are over, and not merely because it was told that its time is.
bool is_done_in_time(const PolicyState& state, const TrainingStatus& training);
std::optional<std::string> lack_of_restarts(const PolicyState& state, const Situation& situation);

inline void note(Decision& decision, std::string action, std::string message) {
  decision.actions.emplace_back(Note{std::move(action), std::move(message)});
}

inline std::optional<CheckpointMark> mark_of(const CheckpointReport* checkpoint) {
  if (checkpoint == nullptr) return std::nullopt;
  return CheckpointMark{checkpoint->path, checkpoint->written, checkpoint->step};
}

// File times lose some digits on their way through the saved state.
inline bool is_same_time(Time one, Time other) { return abs(one - other) < Seconds{0.001}; }

}  // namespace trainsitter

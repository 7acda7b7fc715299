#pragma once

#include <optional>

#include "logs/track_election.hpp"

namespace trainsitter {

// Finds the step of a reading that does not print one. Hugging Face's Trainer leaves it to the bar beside the
// reading; other jobs put it on a line above.
class StepResolver {
 public:
  struct ResolvedStep {
    Counters counters;
    std::optional<Seconds> elapsed;
    std::optional<Seconds> step_time;
  };

  void note_bar(const ResolvedStep& bar);
  void note_step_line(const Counters& counters) { step_line_ = counters; }
  // tqdm wipes its bar to let a line through, and then draws it again, up to date.
  void note_bar_wiped();

  // A bar is drawn at most ten times a second, so the one before a reading may be several steps old.
  bool should_wait_for_bar(const Candidate& candidate) const;
  bool has_seen_bar() const { return last_bar_.has_value(); }
  bool bar_is_fresh() const { return redrawn_after_wipe_; }

  void resolve(Candidate& candidate, Sample& sample, bool keyed);

 private:
  const ResolvedStep* bar_for(const Candidate& candidate) const;

  std::optional<ResolvedStep> last_bar_;
  std::optional<ResolvedStep> lent_bar_;  // The latest state of the bar that has lent before.
  bool lent_bar_moved_ = false;
  std::optional<Counters> step_line_;
  bool wiped_ = false;
  bool redrawn_after_wipe_ = false;
};

}  // namespace trainsitter

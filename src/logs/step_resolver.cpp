#include "logs/step_resolver.hpp"

#include <utility>

namespace trainsitter {

void StepResolver::note_bar(const ResolvedStep& bar) {
  last_bar_ = bar;
  redrawn_after_wipe_ = std::exchange(wiped_, false);
  if (lent_bar_ && bar.counters.count_total == lent_bar_->counters.count_total) {
    lent_bar_ = bar;
    lent_bar_moved_ = true;
  }
}

void StepResolver::note_bar_wiped() {
  wiped_ = true;
  redrawn_after_wipe_ = false;
}

bool StepResolver::should_wait_for_bar(const Candidate& candidate) const {
  return last_bar_ && !redrawn_after_wipe_ && candidate.step_source != StepSource::step_line;
}

const StepResolver::ResolvedStep* StepResolver::bar_for(const Candidate& candidate) const {
  if (!last_bar_) return nullptr;
  if (lent_bar_ && (lent_bar_moved_ || lent_bar_->counters.count_total == last_bar_->counters.count_total)) {
    return &*lent_bar_;
  }
  // A bar that is already full belongs to something that came before, unless it was redrawn around this reading.
  const Counters& bar = last_bar_->counters;
  const bool running = bar.count != bar.count_total || redrawn_after_wipe_;
  if (running && (bar.count > 0 || candidate.step_source == StepSource::bar)) return &*last_bar_;
  if (candidate.step_source != StepSource::bar) return nullptr;
  return lent_bar_ ? &*lent_bar_ : &*last_bar_;
}

void StepResolver::resolve(Candidate& candidate, Sample& sample, bool keyed) {
  const ResolvedStep* const bar = candidate.step_source == StepSource::step_line ? nullptr : bar_for(candidate);
  if (bar != nullptr) {
    candidate.step_source = StepSource::bar;
    sample.counters.kind = keyed ? CounterKind::global : CounterKind::fraction;
    sample.counters.count = bar->counters.count;
    sample.counters.count_total = bar->counters.count_total;
    sample.elapsed = bar->elapsed;
    sample.step_time = bar->step_time;
    lent_bar_ = ResolvedStep{*bar};
    lent_bar_moved_ = redrawn_after_wipe_ = false;
    return;
  }
  if (candidate.step_source == StepSource::undecided)
    candidate.step_source = step_line_ && !keyed ? StepSource::step_line : StepSource::nobody;
  if (candidate.step_source == StepSource::step_line) {
    sample.counters.kind = step_line_->kind;
    sample.counters.count = step_line_->count;
    sample.counters.count_total = step_line_->count_total;
  }
}

}  // namespace trainsitter

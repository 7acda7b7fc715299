#include "judge/hang/recorded_waits.hpp"

#include "base/contains.hpp"

namespace trainsitter {

void RecordedWaits::observe(const RunSnapshot& run) {
  const bool has_gone_on = std::exchange(stall_began_, run.training.last_progress) != run.training.last_progress;
  if (has_gone_on || run.flight_records) {
    stuck_.reset();
    waiting_.clear();
  }
  if (!run.flight_records) return;
  stuck_ = find_stuck_ranks(*run.flight_records);
  for (const FlightRecord& record : *run.flight_records) {
    if (record.state == RankState::waits && !record.has_busy_threads &&
        contains(record.calls, false, &Collective::is_over))
      waiting_.insert(record.rank);
  }
}

std::string RecordedWaits::added_to(const std::string& whereabouts, const Finding& finding) const {
  if (!stuck_ || finding.evidence.contains(stuck_->failure.evidence)) return whereabouts;
  return stuck_->failure.evidence + (whereabouts.empty() ? "" : "; ") + whereabouts;
}

}  // namespace trainsitter

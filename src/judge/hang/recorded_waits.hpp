#pragma once

#include <set>

#include "judge/failure/stuck_ranks.hpp"
#include "model/run_snapshot.hpp"

namespace trainsitter {

// What the ranks' flight recorders say of the present stall. The next step wipes it out.
class RecordedWaits {
 public:
  void observe(const RunSnapshot& run);

  std::optional<Failure> failure() const { return stuck_ ? std::optional{stuck_->failure} : std::nullopt; }
  // Empty unless the ranks are blocked in a mismatch.
  std::string proof() const { return stuck_ && stuck_->is_proof ? stuck_->failure.evidence : ""; }
  bool waits(int rank) const { return waiting_.contains(rank); }
  // With the ranks at the root, unless the finding names them already.
  std::string added_to(const std::string& whereabouts, const Finding& finding) const;

 private:
  Time stall_began_;
  std::optional<StuckRanks> stuck_;
  std::set<int> waiting_;
};

}  // namespace trainsitter

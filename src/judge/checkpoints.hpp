#pragma once

#include <map>
#include <set>
#include <string>

#include "judge/finding_book.hpp"
#include "model/checkpoint.hpp"
#include "model/verdict.hpp"

namespace trainsitter {

// Bad and overdue checkpoints, and whether those still to come will fit.
class CheckpointDetector {
 public:
  explicit CheckpointDetector(FindingBook& book) : book_{book}, overdue_{book}, space_{book} {}

  struct Situation {
    Progress progress;
    std::optional<DiskSpace> disk;
    std::optional<std::int64_t> pruned_to;  // How many are kept, if we prune them.
    bool live = true;
    const CheckpointReport* spare = nullptr;
  };

  void judge(const CheckpointSurvey& survey, const Situation& situation);

 private:
  void judge_states(const CheckpointSurvey& survey, const CheckpointReport* spare);
  void judge_lateness(const CheckpointSurvey& survey, const Situation& situation);
  void judge_space(const CheckpointSurvey& survey, const Situation& situation);
  std::optional<std::int64_t> stride() const;
  std::optional<Seconds> interval() const;
  std::optional<double> saves_to_come(const Progress& progress, bool counts_epochs) const;

  FindingBook& book_;
  std::map<std::string, Incident> bad_;
  Incident overdue_;
  Incident space_;
  std::map<std::int64_t, Time> saves_;  // The last few, also those that are gone.
  std::set<std::string> present_;
  std::set<std::string> numbered_;  // Of those.
  std::string overdue_after_;
  bool rotates_ = false;  // The job deletes its own old ones.
  std::optional<Time> late_since_;
};

}  // namespace trainsitter

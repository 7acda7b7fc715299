#pragma once

#include "base/files.hpp"
#include "judge/node_roster.hpp"
#include "model/run_snapshot.hpp"

namespace trainsitter {

// The supervisor's end of the exchange with the samplers. It polls, since inotify sees only its own machine's writes.
class NodeExchange {
 public:
  // With an empty path there are never any nodes.
  explicit NodeExchange(Path run) : run_{std::move(run)} {}

  void begin_attempt(int attempt, Time run_started);
  // Call it each second. `step_time` is the pace of late.
  void tick(const TrainingStatus& training, std::optional<Seconds> step_time, Time now);
  void finish(Time now);

  // Nothing unless tasks are running on nodes.
  std::optional<Quiet> quiet(Time now) const;
  // Waits some seconds for the nodes to answer.
  void add_evidence(TreeSnapshot& snapshot);
  void pass_on(int signal);

  NodeRoster& roster() { return roster_; }
  const NodeRoster& roster() const { return roster_; }
  // Whether the last launch that was seen had a sampler on each node.
  bool have_covered_job() const { return have_covered_job_; }

 private:
  void read_reports(Time now);
  void publish();

  Path run_;
  bool is_in_use_ = false;
  bool have_covered_job_ = false;
  NodeRoster roster_;
  Bulletin bulletin_;
  Time reports_read_;
};

}  // namespace trainsitter

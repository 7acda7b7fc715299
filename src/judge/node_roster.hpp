#pragma once

#include <map>

#include "judge/finding_book.hpp"
#include "model/failure.hpp"
#include "model/node.hpp"

namespace trainsitter {

// What the reports from a run's nodes add up to. Every time here is on the supervisor's clock.
class NodeRoster {
 public:
  NodeRoster() = default;
  NodeRoster(const NodeRoster&) = delete;
  NodeRoster& operator=(const NodeRoster&) = delete;

  void begin_attempt(int attempt);
  void take(NodeReport report, Time now);
  // For a supervisor that could not listen.
  void excuse_silence(Time now);
  // Nothing more is due from any node.
  void end_attempt() { attempt_has_ended_ = true; }

  // Hands on the nodes' own findings, and tells of those that have stopped reporting.
  void judge(Time now);
  const FindingBook& book() const { return book_; }

  bool empty() const { return entries_.empty(); }
  std::vector<Node> nodes(Time now) const;
  // The nodes whose tasks should be running.
  std::vector<const NodeReport*> running() const;
  std::vector<std::string> slurm_steps() const;
  int running_steps() const;
  // Every node of the running launch has a sampler.
  bool covers_job() const;
  bool is_suspended() const;
  // Longer for more nodes, which share one file system.
  Seconds report_interval() const;

  // The least quiet of the nodes, in the silence named by `look`.
  Quiet quiet(std::int64_t look, Time now) const;
  std::optional<bool> oom_killed() const;
  // Names the node, and puts a GPU's fault before what it led to.
  void explain(Failure& failure) const;

 private:
  struct Entry {
    NodeReport report;
    Time heard;
    std::map<std::int64_t, std::optional<Incident>> incidents;  // By the node's own ids. Nothing once it has cleared.
  };

  std::vector<const NodeReport*> of_attempt() const;
  NodeState state_of(const Entry& entry, Time now) const;
  int missing_nodes() const;
  void hand_on_findings(Entry& entry);
  void judge_silence(Time now);

  std::vector<Entry> entries_;
  int attempt_ = 1;
  bool attempt_has_ended_ = false;
  Time last_joined_;
  std::vector<Incident> orphaned_;  // Of samplers that have been replaced.
  FindingBook book_;
  Incident silence_{book_};
};

}  // namespace trainsitter

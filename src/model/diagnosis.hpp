#pragma once

#include "model/moment.hpp"
#include "model/node.hpp"
#include "model/stack_samples.hpp"
#include "model/timing.hpp"
#include "model/verdict.hpp"

namespace trainsitter {

// What the sampler on one node has recorded.
struct NodeObservations {
  std::string name;
  std::vector<int> ranks;
  std::vector<Moment> moments;
  Surroundings surroundings;
  std::vector<std::string> gpu_names;
  StackSamples stacks;
};

// All that is known of where a run's time goes.
struct Observations {
  std::string subject;
  std::vector<Moment> moments;  // None for a bare log.
  Surroundings surroundings;
  Timing timing;
  Progress progress;
  bool is_live = false;
  bool assumes_training = false;  // Its steps cannot be seen.
  std::vector<std::string> gpu_names;
  std::vector<std::string> command;
  std::string host;
  std::vector<Finding> slowdowns;       // As a bare log shows them.
  std::vector<NodeObservations> nodes;  // If there are any, they stand in for the supervisor's own machine.
  StackSamples stacks;
};

struct Bottleneck {
  Finding finding;
  double cost = 0;  // Roughly, the share of the time that it wastes.
  std::optional<int> rank;
};

// The first that has a bottleneck's id.
const Finding* top_bottleneck(std::span<const Bottleneck> findings);

struct NodeUse {
  std::string name;
  std::vector<int> ranks;
  Moment usual;
  std::vector<FindingKind> bottlenecks;
};

struct Diagnosis {
  std::vector<Bottleneck> findings;  // The costliest first.
  std::optional<Seconds> step_time;
  Moment usual;                          // The mean of the moments that were judged.
  std::optional<std::string> all_clear;  // What sets the pace, if enough was seen and nothing is wrong.
  std::vector<std::string> unseen;
  std::vector<NodeUse> nodes;
  std::optional<StepProfile> profile;

  const Finding* bottleneck() const { return top_bottleneck(findings); }
  Status status() const;
};

// One thing in which a slow run differs from a fast one.
struct Difference {
  std::string what;
  std::string fast;
  std::string slow;
};

struct Comparison {
  std::size_t slower = 1;  // Of the two.
  std::optional<double> ratio;
  std::vector<Difference> differences;
  std::vector<Bottleneck> findings;  // Those of the slower run that the faster lacks.
};

}  // namespace trainsitter

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// What the probe has seen of a job's tensors, under --probe.
namespace trainsitter {

struct ParameterNames {
  std::int64_t count = 0;
  std::vector<std::string> first;  // Fit to print.
};

// The parameters of one optimizer, just after one of its steps.
struct OptimizerLook {
  std::string process;
  std::int64_t optimizer = 0;  // Its number in that process.
  std::string name;
  std::int64_t step = 0;           // Of this optimizer, in this process.
  std::int64_t earlier_steps = 0;  // Those of the job before the first of these.
  std::optional<double> rate;      // The highest of its groups.
  bool is_alone = true;            // No other optimizer has stepped since the last look.

  // These count tensors.
  std::int64_t unread = 0;    // Sharded, or of a kind that is left alone.
  std::int64_t compared = 0;  // With an earlier look.
  std::int64_t changed = 0;
  std::int64_t with_gradient = 0;
  std::int64_t with_nonzero_gradient = 0;
  std::int64_t with_broken_gradient = 0;
  std::int64_t in_16_bits = 0;

  // Whether the step after the last look added its gradients to the old ones.
  std::optional<bool> kept_gradients;

  // None of these has changed since the first look.
  ParameterNames without_gradient;
  ParameterNames rounded_away;       // In 16 bits, with gradients and a rate.
  ParameterNames without_optimizer;  // Of any module, with fresh gradients.
};

// A sample of some neighbouring parameters.
struct WeightSample {
  std::string name;  // Only the first rank gives it.
  double sum = 0;
  double magnitude = 0;  // The sum of the absolute values.
};

// One rank's copy of weights that other ranks should hold too, between two steps.
struct ReplicaLook {
  std::string process;
  std::string model;  // The same on all ranks that hold a copy.
  int rank = 0;
  std::int64_t ranks = 0;
  std::int64_t step = 0;
  std::int64_t earlier_steps = 0;
  std::vector<WeightSample> samples;
  bool is_wrapped = false;   // In DistributedDataParallel. Otherwise only a sampler shows that the data is split.
  bool is_bypassed = false;  // The wrapper has not been called since the last look.
  bool has_subgroups = false;
  std::optional<std::int64_t> batch;            // A checksum of what the wrapper was given.
  std::optional<std::int64_t> collectives;      // So far.
  std::optional<std::int64_t> weights_at_step;  // A checksum of them all, as the optimizer left them.
};

// Where the graph of a loss that is not finite first goes bad. The names are of modules, and may be empty.
struct NanTrace {
  int rank = 0;
  std::int64_t step = 0;
  std::string last_good;
  std::string first_bad;
  bool is_in_weights = false;  // Then `first_bad` is the last module to run whose weights are not finite.
};

struct TensorLooks {
  std::vector<OptimizerLook> optimizers;
  std::vector<ReplicaLook> replicas;
  std::vector<NanTrace> traces;
};

}  // namespace trainsitter

#pragma once

#include "judge/why/step_profile.hpp"

// The rules behind `why`. Each looks at the mean of some moments, and gives a bottleneck or nothing.
namespace trainsitter {

// What the rules on a slow run have to go by.
struct DiagnosisInput {
  const Observations& run;
  Moment mean;
  bool is_training = true;
  const StackEvidence* stacks = nullptr;

  double operator[](Gauge gauge) const { return mean[gauge].value_or(0); }
  bool knows(Gauge gauge) const { return mean[gauge].has_value(); }

  bool has_gpus() const {
    return run.surroundings.holds_gpu || !run.gpu_names.empty() || knows(Gauge::gpu_busy_percent);
  }
  // As a share, between saves and evaluations. Nothing where others use the GPUs too.
  std::optional<double> gpu_busy() const;
  // They work nearly all the time, so nothing on the host holds them up.
  bool gpus_are_fed() const { return gpu_busy() >= 0.85; }

  double cpu_limit() const;
  // The share of its threads' ready time in which they had no CPU.
  double cpu_wait_share() const;
  // ", GPUs 11% busy", or nothing.
  std::string gpu_clause() const;
};

using Suspicion = std::optional<Bottleneck>;

Suspicion suspect_cpu_quota(const DiagnosisInput& input);
Suspicion suspect_neighbours(const DiagnosisInput& input);
Suspicion suspect_own_threads(const DiagnosisInput& input);
Suspicion suspect_data_loader(const DiagnosisInput& input);
Suspicion suspect_disk(const DiagnosisInput& input);
Suspicion suspect_memory_pressure(const DiagnosisInput& input);
Suspicion suspect_gpu_throttle(const DiagnosisInput& input);
Suspicion suspect_gpu_sharing(const DiagnosisInput& input);
Suspicion suspect_straggler(const DiagnosisInput& input);
Suspicion suspect_host_code(const DiagnosisInput& input);
// For a input with stacks.
Suspicion suspect_own_loading(const DiagnosisInput& input);
// "; 60% of the time goes to train.py:12 in main", or nothing.
std::string hottest_line_clause(const DiagnosisInput& input, std::optional<StepPhase> phase = std::nullopt);

// These two need only the job's output.
Suspicion suspect_startup(const Observations& run);
Suspicion suspect_checkpointing(const PauseTimes& pauses);

Bottleneck bottleneck_of(FindingKind kind, double cost, std::string message, std::string evidence, std::string advice);
// "94%"
std::string percent_text(double share);

}  // namespace trainsitter

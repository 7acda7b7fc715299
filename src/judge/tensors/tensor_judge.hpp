#pragma once

#include "judge/tensors/optimizer_detector.hpp"
#include "judge/tensors/replica_detector.hpp"

namespace trainsitter {

// Turns the probe's looks at a job's tensors into findings. None is critical, so none brings a restart.
class TensorJudge {
 public:
  explicit TensorJudge(FindingBook& book) : optimizers_{book}, replicas_{book}, first_nan_{book} {}

  void judge(const TensorLooks& looks);
  void begin_attempt();

 private:
  void judge_trace(const NanTrace& trace);

  OptimizerDetector optimizers_;
  ReplicaDetector replicas_;
  Incident first_nan_;
  std::optional<std::int64_t> traced_step_;
};

}  // namespace trainsitter

#pragma once

#include "judge/checkpoints.hpp"
#include "judge/deadline.hpp"
#include "judge/disk.hpp"
#include "judge/finding_mirror.hpp"
#include "judge/gpus/gpu_activity.hpp"
#include "judge/gpus/gpu_health.hpp"
#include "judge/hang/activity.hpp"
#include "judge/hang/hang.hpp"
#include "judge/hang/recorded_waits.hpp"
#include "judge/mirror.hpp"
#include "judge/tensors/tensor_judge.hpp"

namespace trainsitter {

// Keeps a live run's one book of findings: those of its logs and nodes, and its own on the disk, GPUs, memory,
// checkpoints, time limit and hangs. It reads no clock and no file.
class RunJudge {
 public:
  // `pruned_to` is how many checkpoints are kept, if we prune them.
  explicit RunJudge(const Limits& limits, std::optional<std::int64_t> pruned_to = std::nullopt)
      : limits_{limits}, pruned_to_{pruned_to} {}
  RunJudge(const RunJudge&) = delete;
  RunJudge& operator=(const RunJudge&) = delete;

  void recall_pause(Seconds pause) { hang_.recall_pause(pause); }
  void judge(const RunSnapshot& run, const std::optional<AllocationStatus>& allocation = std::nullopt);
  Judgement judgement() const;

  // A stall or a hang has begun, and its finding does not say yet where the job is.
  bool lacks_whereabouts() const;
  void take_whereabouts(const std::string& whereabouts);

  // Of this machine.
  const Quiet& quiet() const { return quiet_; }
  const std::vector<GpuFault>& gpu_faults() const { return gpu_health_.faults(); }
  // The evidence of a fault that the job has not trained on past.
  std::optional<std::string> fatal_gpu_fault(Time last_progress) const;

 private:
  void judge_gpus(const GpuSample& sample, const TrainingStatus& training);
  void judge_memory(const Observations& load);
  void judge_stall(const RunSnapshot& run);
  bool lacks_whereabouts(const Finding& finding) const;

  Limits limits_;
  std::optional<std::int64_t> pruned_to_;
  FindingBook book_;
  FindingMirror of_logs_{book_};
  FindingMirror of_nodes_{book_};
  DiskDetector disk_{book_, limits_};
  CheckpointDetector checkpoints_{book_};
  MirrorDetector mirror_{book_};
  DeadlineDetector deadline_{book_};
  GpuHealthDetector gpu_health_{book_};
  GpuActivity gpu_activity_{book_};
  Incident memory_growth_{book_};
  TensorJudge tensors_{book_};
  ActivityTracker activity_;
  RecordedWaits recorded_;
  HangDetector hang_{book_, limits_};

  std::optional<Time> attempt_began_;
  Quiet quiet_;
  std::optional<Hang> ruling_;
  std::map<std::int64_t, std::string> whereabouts_;  // By finding.
};

}  // namespace trainsitter

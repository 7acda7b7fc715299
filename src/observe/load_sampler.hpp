#pragma once

#include "host/job_sampler.hpp"
#include "judge/source_judge.hpp"
#include "judge/why/silences.hpp"
#include "observe/gpu_sampler.hpp"
#include "store/run_writer.hpp"

namespace trainsitter {

// Gathers, as a job runs, what `why` needs to know of it.
class LoadSampler {
 public:
  explicit LoadSampler(const GpuSampler& gpus) : gpus_{gpus} {}

  struct Sample {
    const ProcessTree& tree;
    TreeUsage usage;
    std::uint64_t output_bytes = 0;
    std::optional<DiskSpace> disk;
    std::optional<Seconds> step_time;  // If someone else has timed the steps.
  };

  Silences& silences() { return silences_; }
  void continue_from(std::vector<Moment> moments, Timing timing);
  void glance(const ProcessTree& tree) { sampler_.glance(tree); }
  // Call it each second. Returns a moment when one is over: each second around the first step, then every 5, then 20.
  const Moment* tick(SourceJudge& judge, const Sample& sample);

  const Moment* latest() const { return timeline_.moments().empty() ? nullptr : &timeline_.moments().back(); }
  // Of the last moment.
  std::optional<Seconds> step_time() const;
  std::map<int, pid_t> ranks() const { return sampler_.ranks(); }
  ProcessRoles roles() const { return sampler_.roles(); }
  Timing timing(const SourceJudge& judge) const;
  const Surroundings& surroundings() const { return sampler_.surroundings(); }
  Observations observations(const SourceJudge& judge) const;

 private:
  void count_helpers_writes(const ProcessTree& tree);
  void note_writes(SourceJudge& judge, const Sample& sample);
  Moment gpu_moment(Time now) const;

  const GpuSampler& gpus_;
  JobSampler sampler_;
  Silences silences_;
  Timeline timeline_;
  std::optional<Timing> earlier_timing_;
  std::vector<Moment> gpu_moments_;
  std::vector<std::string> gpu_names_;
  std::optional<Time> began_;
  std::optional<Time> first_step_;
  Time taken_;
  bool was_training_ = false;
  std::optional<std::pair<Time, double>> written_;
  std::map<pid_t, std::uint64_t> helpers_writes_;
  std::uint64_t written_by_helpers_ = 0;
};

}  // namespace trainsitter

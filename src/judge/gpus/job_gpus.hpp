#pragma once

#include <map>
#include <set>

#include "model/gpu.hpp"

namespace trainsitter {

// Which of the machine's GPUs are a job's, and whether it has them to itself.
class JobGpus {
 public:
  // `sees_start`: the first survey is from before the job took any GPU.
  explicit JobGpus(bool sees_start) : sees_start_{sees_start} {}

  struct Job {
    std::set<int> pids;
    std::vector<std::string> given;    // The UUIDs that we picked for it.
    std::vector<std::string> visible;  // Those that its variables let it use.
    bool is_restricted = false;        // It has such variables.
    bool is_starting = false;
    std::optional<bool> holds_gpu;     // It has the driver's device file open.
    bool is_partial = false;           // It has processes that are not among `pids`.
    std::vector<std::string> allowed;  // Those that it was started with, if that is certain.
  };

  // In the job's own order.
  std::vector<Gpu> select(const GpuSurvey& survey, const Job& job);
  void begin_attempt();

  // The driver's pids are ours, as they are outside a container.
  bool knows_pids() const { return !pids_.empty(); }
  // Of the job's processes and their memory, once they have ended.
  bool has_drained(const Gpu& gpu) const;

 private:
  bool seems_the_jobs(const Gpu& gpu, const Job& job) const;
  bool is_shared(const Gpu& gpu, const Job& job) const;

  bool sees_start_;
  std::optional<GpuSurvey> first_;
  std::set<int> pids_;  // The job's, that have been seen on a GPU.
  std::set<std::string> seen_on_;
  std::set<std::string> inferred_;
};

}  // namespace trainsitter

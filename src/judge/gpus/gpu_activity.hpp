#pragma once

#include <map>

#include "base/window.hpp"
#include "judge/finding_book.hpp"
#include "model/gpu.hpp"
#include "model/snapshot.hpp"

namespace trainsitter {

// Learns how a job's GPUs work while it steps, and warns if they mostly do not.
class GpuActivity {
 public:
  explicit GpuActivity(FindingBook& book) : idle_{book} {}

  // Only readings taken while steps advance.
  void learn(std::span<const Gpu> gpus, Time now, std::optional<std::int64_t> step);

  // What these, taken together, are doing now, against the run's norm.
  GpuWork work_of(std::span<const Gpu> gpus) const;
  std::optional<double> usual_watts(const Gpu& gpu) const;

 private:
  struct History {
    Window<double, 64> watts;
    Window<double, 64> memory_percents;
    double busy_sum = 0;
    int readings = 0;
  };

  GpuWork work_of(const Gpu& gpu) const;
  void judge_stretch(std::span<const Gpu> gpus, std::optional<std::int64_t> step);

  Incident idle_;
  std::map<std::string, History> histories_;
  std::optional<Time> last_;
  Seconds stretch_{0};
};

}  // namespace trainsitter

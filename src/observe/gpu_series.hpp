#pragma once

#include <map>

#include "model/gpu.hpp"
#include "store/series_writer.hpp"

namespace trainsitter {

// Writes the readings of a job's GPUs to its run folder, as means over stretches that lengthen as the run goes on.
class GpuSeries {
 public:
  void add(std::span<const Gpu> gpus);
  // Does nothing until a stretch is over.
  void write(SeriesWriter& writer, const std::optional<Energy>& energy, Time now, Seconds age);

 private:
  struct Mean {
    double sum = 0;
    int count = 0;
  };

  std::map<std::string, Mean> means_;
  Time written_;
};

}  // namespace trainsitter

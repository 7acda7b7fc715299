#pragma once

#include <functional>

#include "gpu/backend.hpp"
#include "gpu/driver_process.hpp"

namespace trainsitter {

// Reads the GPUs through a child process. Nothing here waits longer than it is told to.
class GpuReader {
 public:
  using Remark = std::function<void(std::string_view)>;

  GpuReader() = default;
  // It is told when survey() waits for the driver to start.
  explicit GpuReader(Remark remark) : remark_{std::move(remark)} {}

  // Does nothing while an answer is due. With no `boards` it asks about all.
  void ask(ReadingDepth depth, const std::vector<int>& boards = {});
  // The answer, if it comes by `deadline`. Past our patience, it is a survey that names the trouble.
  std::optional<GpuSurvey> take(Time deadline);
  bool awaits_answer() const { return asked_.has_value(); }

  // Both in one.
  GpuSurvey survey(ReadingDepth depth = ReadingDepth::health);

 private:
  Seconds patience() const;

  Remark remark_;
  bool has_started_ = false;
  std::unique_ptr<DriverProcess> process_;
  std::optional<std::string> start_trouble_;
  std::optional<Time> asked_;
};

// The boards' UUIDs as CUDA would number them, or none if it cannot say.
std::vector<std::string> cuda_order(bool by_bus);

}  // namespace trainsitter

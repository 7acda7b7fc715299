#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace trainsitter {

struct MlflowPoint {
  std::string_view name;
  double value = 0;
  std::int64_t milliseconds = 0;
  std::int64_t step = 0;
};

struct MlflowState {
  enum class Status : std::uint8_t { running, finished, failed, killed };

  Status status = Status::running;
  std::optional<Time> started;
  std::optional<Time> ended;
};

inline Time from_mlflow_time(std::int64_t milliseconds) { return time_at(static_cast<double>(milliseconds) / 1000); }

// One MLflow run, wherever it is kept.
class MlflowStore {
 public:
  // Returning false ends this round of reading.
  using OnPoint = std::function<bool(const MlflowPoint&)>;
  using OnParameter = std::function<void(std::string_view name, std::string_view value)>;

  virtual ~MlflowStore() = default;

  virtual Result<MlflowState> state() = 0;
  virtual void read_parameters(const OnParameter& on_parameter) = 0;
  // Those that are new since the last call, in the order in which they were logged.
  virtual Result<> read_points(const OnPoint& on_point) = 0;
  virtual void skip_present_points() = 0;
};

}  // namespace trainsitter

#pragma once

#include <cstddef>
#include <optional>

#include "base/clock.hpp"
#include "model/signature.hpp"

namespace trainsitter {

// Fixed limits. One that is set replaces the rule that is relative to the run's own history.
struct Limits {
  std::optional<double> spike_factor;  // Times the mean of the last `spike_window` readings.
  std::size_t spike_window = 20;
  std::optional<double> grad_norm_warning;
  std::optional<double> grad_norm_critical;
  std::optional<Seconds> stall_timeout;
  std::optional<Seconds> hang_timeout;
  std::optional<double> disk_warning_percent;
  std::optional<double> disk_critical_percent;
  std::vector<Signature> signatures;  // The user's, which come before the built-in ones.
};

}  // namespace trainsitter

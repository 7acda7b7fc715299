#pragma once

#include <optional>
#include <string>

#include "judge/failure/failure_evidence.hpp"

namespace trainsitter {

struct Circumstances {
  std::optional<JobExit> exit;
  bool reached_total = false;
  std::optional<std::string> lasting_non_finite;  // The evidence, if the last readings were all NaN.
  std::optional<std::string> gpu_fault;           // What the driver reported as the job's progress ended.
  std::int64_t steps = 0;                         // How many this attempt is known to have taken.
  bool had_finite_loss = true;
};

// Why the job died, or nothing if it shows no sign of having died.
std::optional<Failure> find_root_cause(const FailureEvidence& evidence, const Circumstances& circumstances);

}  // namespace trainsitter

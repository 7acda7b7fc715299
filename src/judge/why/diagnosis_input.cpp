#include "judge/why/diagnosis_input.hpp"

#include "base/error.hpp"

namespace trainsitter {

std::optional<double> DiagnosisInput::gpu_busy() const {
  if (!knows(Gauge::gpu_busy_percent) || (*this)[Gauge::gpu_shared_share] >= 0.5) return std::nullopt;
  const PauseTimes& pauses = run.timing.pauses;
  const double saving = pauses.stepping > Seconds{0} ? pauses.saving / pauses.stepping : 0;
  return std::min(1.0, (*this)[Gauge::gpu_busy_percent] / 100 / std::max(0.1, 1 - saving));
}

double DiagnosisInput::cpu_limit() const {
  return cpu_limit_of(mean).value_or(std::max(1, run.surroundings.machine_cpus));
}

double DiagnosisInput::cpu_wait_share() const {
  const double waiting = (*this)[Gauge::cpu_wait_cores];
  return waiting > 0 ? waiting / (waiting + (*this)[Gauge::cpu_cores]) : 0;
}

std::string DiagnosisInput::gpu_clause() const {
  if (!knows(Gauge::gpu_busy_percent)) return "";
  return fmt::format(", {} {:.0f}% busy", run.gpu_names.size() == 1 ? "GPU" : "GPUs", (*this)[Gauge::gpu_busy_percent]);
}

Bottleneck bottleneck_of(FindingKind kind, double cost, std::string message, std::string evidence, std::string advice) {
  return {{.kind = kind,
           .severity = Severity::warning,
           .message = std::move(message),
           .evidence = std::move(evidence),
           .advice = std::move(advice)},
          std::clamp(cost, 0.0, 0.99)};
}

std::string percent_text(double share) { return fmt::format("{:.0f}%", 100 * std::clamp(share, 0.0, 1.0)); }

}  // namespace trainsitter

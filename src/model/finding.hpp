#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/clock.hpp"
#include "model/names.hpp"

namespace trainsitter {

enum class Severity : std::uint8_t { info, warning, critical };

template <>
struct EnumNames<Severity> {
  static constexpr std::string_view names[] = {"info", "warning", "critical"};
};

enum class FindingKind : std::uint8_t {
  non_finite,
  loss_zero,
  loss_spike,
  divergence,
  grad_norm,
  not_learning,
  reward_collapse,
  plateau,
  overfit,
  stall,
  slowdown,
  disk,
  checkpoint,
  hang,
  gpu_idle,
  gpu_health,
  memory_growth,
  deadline,
  node_silent,
  cpu_fallback,
  ranks_differ,
  untrained_parameters,
  wrong_gpu,
  mirror,
  cpu_quota,
  cpu_contention,
  data_loader,
  disk_io,
  memory_pressure,
  startup,
  checkpointing,
  gpu_throttle,
  gpu_shared,
  communication,
  straggler,
  host_code,
};

template <>
struct EnumNames<FindingKind> {
  static constexpr std::string_view names[] = {"non_finite",      "loss_zero",
                                               "loss_spike",      "divergence",
                                               "grad_norm",       "not_learning",
                                               "reward_collapse", "plateau",
                                               "overfit",         "stall",
                                               "slowdown",        "disk",
                                               "checkpoint",      "hang",
                                               "gpu_idle",        "gpu_health",
                                               "memory_growth",   "deadline",
                                               "node_silent",     "cpu_fallback",
                                               "ranks_differ",    "untrained_parameters",
                                               "wrong_gpu",       "mirror",
                                               "cpu_quota",       "cpu_contention",
                                               "data_loader",     "disk_io",
                                               "memory_pressure", "startup",
                                               "checkpointing",   "gpu_throttle",
                                               "gpu_shared",      "communication",
                                               "straggler",       "host_code"};
};

// These follow from the series alone; the others need a clock or the machine.
constexpr bool is_about_numbers(FindingKind kind) { return kind <= FindingKind::overfit; }

// These explain a run's pace, and are no incidents.
constexpr bool is_bottleneck(FindingKind kind) { return kind >= FindingKind::cpu_quota; }

// One incident. It keeps its id while it grows worse and when it clears.
struct Finding {
  FindingKind kind{};
  Severity severity{};
  std::optional<std::int64_t> step;
  std::string message;
  std::string evidence;
  std::string advice;
  std::optional<std::string> cleared;  // How it ended.
  std::optional<Time> time;
  std::int64_t id = 0;
  bool told_before = false;
  std::optional<std::string> node;
  bool from_text = false;     // A line of the job's output shows it.
  bool from_tensors = false;  // The probe has seen it in the job's tensors.
};

inline bool is_about_numbers(const Finding& finding) { return is_about_numbers(finding.kind) && !finding.from_tensors; }

// Whether judging the series again would find it again.
inline bool follows_from_series(const Finding& finding) { return is_about_numbers(finding) && !finding.from_text; }

}  // namespace trainsitter

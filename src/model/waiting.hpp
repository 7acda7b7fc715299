#pragma once

#include "model/verdict.hpp"

namespace trainsitter {

enum class WaitEvent : std::uint8_t { end, warning, critical, checkpoint, timeout };

template <>
struct EnumNames<WaitEvent> {
  static constexpr std::string_view names[] = {"end", "warning", "critical", "checkpoint", "timeout"};
};

struct AwaitedRun {
  Verdict verdict;
  std::optional<Finding> finding;         // The worst that is open, or that has come meanwhile.
  std::optional<CheckpointReport> saved;  // If that is new.
};

}  // namespace trainsitter

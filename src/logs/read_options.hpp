#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace trainsitter {

// What the user says outright, in place of what would be inferred.
struct ReadOptions {
  std::optional<std::string> loss;
  std::optional<std::string> pattern;
  std::optional<std::int64_t> total_steps;
  bool loss_wanders = false;        // Nothing is known of what it measures.
  std::optional<std::string> goal;  // "NAME", "NAME:min" or "NAME:max"
};

}  // namespace trainsitter

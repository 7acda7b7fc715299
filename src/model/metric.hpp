#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/names.hpp"

namespace trainsitter {

enum class Direction : std::uint8_t { min, max };

template <>
struct EnumNames<Direction> {
  static constexpr std::string_view names[] = {"min", "max"};
};

enum class MetricRole : std::uint8_t {
  none,
  score,  // Or an error, such as a validation loss.
  reward,
  kl,
  entropy,
  response_length,
  loss_part,
  box_loss,  // A part that no detector switches off.
};

// What the name of a series says that it measures.
struct Metric {
  std::string name;
  MetricRole role = MetricRole::none;
  std::optional<Direction> direction;
  bool is_validation = false;
  double goal_fit = 0;  // Of those above 0, the highest is the run's goal.
};

inline constexpr double chosen_goal_fit = 100;  // The user has named it.

}  // namespace trainsitter

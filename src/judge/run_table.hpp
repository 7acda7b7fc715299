#pragma once

#include "model/run_table.hpp"

namespace trainsitter {

// The goal that most of them have.
std::optional<std::string> commonest_goal(std::span<const Verdict> runs);

// Ranks them by that goal, or with none by their loss. `folders` names each.
RunTable tabulate(std::span<const Verdict> runs, std::span<const std::string> folders,
                  const std::optional<std::string>& goal);

// The run's goal, or else its loss as one.
std::optional<Goal> goal_or_loss(const Progress& progress);
// For sorting. One with no value comes last.
bool is_better(const std::optional<Goal>& one, const std::optional<Goal>& other);

}  // namespace trainsitter

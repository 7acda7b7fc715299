#pragma once

#include <string_view>

namespace trainsitter {

// Whether a tensor is known to be a weight or an optimizer's moment, so that a NaN in it is damage. `name` is its keys
// joined by slashes or dots, and `file` the name of what holds it.
bool is_weight_or_moment(std::string_view name, std::string_view file);

// A score or a history, in which a NaN is routine.
bool is_score(std::string_view name);

}  // namespace trainsitter

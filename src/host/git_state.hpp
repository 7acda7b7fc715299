#pragma once

#include "model/setup.hpp"

namespace trainsitter {

// Of the repository that the working folder is in. It may take some seconds.
std::optional<GitState> read_git_state();

}  // namespace trainsitter

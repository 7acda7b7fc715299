#pragma once

#include <set>

#include "base/files.hpp"

// Where a job keeps its checkpoints, when nobody has said so.
namespace trainsitter {

// The checkpoint that a saved file is, or is a part of. It lies below `home`, if the file does.
Path checkpoint_around(const Path& saved, const Path& home);

// A bounded search for files of weights that have been written since then.
std::set<std::string> find_fresh_state_files(const std::set<std::string>& folders, const Path& left_out, Time since);

}  // namespace trainsitter

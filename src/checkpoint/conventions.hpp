#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace trainsitter {

// A file beside a series, which its framework rewrites after each save and resumes by.
struct Tracker {
  std::string_view file;
  bool holds_name = false;  // Otherwise only the step.
};

// How one framework lays out its checkpoints. The patterns are RE2's, match whole names, and are empty for none.
struct Convention {
  std::string_view framework;
  std::string_view names;       // Of a checkpoint. Empty for any.
  std::string_view sign;        // A file in it that shows the framework. Empty if the name does.
  std::string_view marker;      // The file in it that is written last.
  std::string_view unfinished;  // What that file holds while the save goes on.
  Tracker tracker;
  std::string_view companions;  // Files beside it that belong with it.
  std::string_view step_file;   // A JSON file in it. Empty for its pickle.
  std::string_view step_key;
  bool counts_saves = false;  // The number in its name is no step.
  // A checkpoint's name, and then its files in the order in which they are written.
  std::string_view example;
};

std::span<const Convention> all_conventions();

bool matches(std::string_view pattern, std::string_view name);

// Several may fit, as when Megatron saves through torch distributed.
std::vector<const Convention*> conventions_of(std::string_view name, std::span<const std::string_view> files);

}  // namespace trainsitter

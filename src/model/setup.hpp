#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

// What was run.
namespace trainsitter {

struct Hyperparameter {
  std::string name;
  std::string value;

  bool operator==(const Hyperparameter&) const = default;
};
// In the order in which they became known, so those of the command line come first.
using Hyperparameters = std::vector<Hyperparameter>;

struct GitState {
  std::string commit;
  std::string branch;
  bool is_dirty = false;  // A tracked file has changes.
};

struct RunSetup {
  std::optional<GitState> git;
  std::map<std::string, std::string> versions;
  Hyperparameters hyperparameters;
};

// From `--lr 0.1`, `--lr=0.1`, `lr=0.1` and `--amp`.
Hyperparameters hyperparameters_in(std::span<const std::string> command);
const std::string* value_of(const Hyperparameters& all, std::string_view name);
// "1e-3" is 0.001, and "True" is "true".
bool is_same_value(std::string_view one, std::string_view other);
// A value that is there already stays as it was typed.
void set_hyperparameter(Hyperparameters& all, const Hyperparameter& one);

}  // namespace trainsitter

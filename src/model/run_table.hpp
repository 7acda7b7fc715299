#pragma once

#include "model/verdict.hpp"

namespace trainsitter {

// A run, a log, or one trial of either, beside others.
struct RunRow {
  std::size_t source = 0;  // Its place among those that were compared.
  std::string folder;
  std::optional<std::size_t> trial;
  Hyperparameters differs;
  Progress progress;  // Its goal is the table's, or nothing.
  std::optional<Energy> energy;
  std::string outcome;
  std::optional<Failure> failure;
  std::string name;        // As short as still tells it from the others.
  std::size_t number = 0;  // Of its trial, as the job counts them.
};

struct RunTable {
  std::vector<RunRow> rows;  // Best first.
  std::vector<std::string> columns;
  std::optional<std::string> goal;
};

}  // namespace trainsitter

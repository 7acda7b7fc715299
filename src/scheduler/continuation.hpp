#pragma once

#include "store/run_record.hpp"

namespace trainsitter {

struct EarlierRun {
  Path folder;
  RunRecord record;
};

// The unfinished run of that name from this job's last allocation. Of several, one with the same command comes first.
std::optional<EarlierRun> run_to_continue(const Path& parent, const std::string& name,
                                          const std::vector<std::string>& command, const SlurmIdentity& identity);

}  // namespace trainsitter

#pragma once

#include "store/checkpoint_record.hpp"

// The script and configuration files of a job, by which a later run knows whether it is the same.
namespace trainsitter {

// The small files that the command names. If none of those is a configuration, also the usual ones beside it.
SourceSums sum_sources(const std::vector<std::string>& command);

// One of an earlier run's, or of the modules that its job imported, that is different now.
std::optional<std::string> changed_source(const CheckpointRecord& earlier);

}  // namespace trainsitter

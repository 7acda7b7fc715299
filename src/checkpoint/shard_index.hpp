#pragma once

#include <map>

#include "checkpoint/inspection.hpp"

namespace trainsitter {

// The tensors that an index puts in each of its shards.
using ShardContents = std::map<std::string, std::vector<std::string>>;

// A reason reads on from the index's name.
Checked<ShardContents> read_shard_index(const Path& index);

}  // namespace trainsitter

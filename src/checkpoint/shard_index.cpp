#include "checkpoint/shard_index.hpp"

#include "base/text.hpp"
#include "model/json.hpp"

namespace trainsitter {

Checked<ShardContents> read_shard_index(const Path& index) {
  const auto text = read_file(index, std::size_t{64} << 20);
  if (!text) return fault(Flaw::unreadable, "cannot be read: {}", printable(text.error().message));
  // Sorted keys: the ordered kind takes quadratic time over many tensors.
  const auto shallow = [](int depth, nlohmann::json::parse_event_t /*event*/, nlohmann::json& /*value*/) {
    return depth < 4;
  };
  const auto json = nlohmann::json::parse(*text, shallow, false);
  if (!json.is_object() || !json.contains("weight_map")) return fault(Flaw::damaged, "has no weight map");
  ShardContents shards;
  for (const auto& [tensor, places] : json["weight_map"].items()) {
    // Keras gives a list for a layer that spans several. A single value is a range of one.
    for (const auto& shard : places) {
      if (shard.is_string()) shards[shard].push_back(tensor);
    }
  }
  for (const auto& [shard, tensors] : shards) {
    if (shard.starts_with('/') || shard.contains("../")) return fault(Flaw::damaged, "points outside the checkpoint");
  }
  return shards;
}

}  // namespace trainsitter

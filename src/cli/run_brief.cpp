#include "cli/run_brief.hpp"

#include "model/json.hpp"

namespace trainsitter {

// MessagePack, because paths need not be UTF-8.
std::string encode(const RunBrief& brief) {
  const CheckpointReport checkpoint = brief.resume.checkpoint.value_or(CheckpointReport{});
  std::string bytes;
  Json::to_msgpack(Json::array({brief.folder.native(), brief.name, brief.command, brief.values,
                                unix_seconds(brief.started), brief.resume.moves, checkpoint.path,
                                json_of(checkpoint.step), checkpoint.counts_epochs, unix_seconds(checkpoint.written)}),
                   bytes);
  return bytes;
}

RunBrief decode_run_brief(std::string_view bytes) {
  const Json parts = Json::from_msgpack(bytes);
  Resume resume{.moves = strings_in(parts[5])};
  const CheckpointReport checkpoint{.path = parts[6],
                                    .step = parts[7].is_null() ? std::nullopt : std::optional<std::int64_t>{parts[7]},
                                    .counts_epochs = parts[8],
                                    .written = time_at(parts[9])};
  if (!checkpoint.path.empty()) resume.checkpoint = checkpoint;
  return {parts[0].get<std::string>(), parts[1],          strings_in(parts[2]),
          string_members_of(parts[3]), time_at(parts[4]), resume};
}

}  // namespace trainsitter

#include "cli/run_brief.hpp"

#include "model/json.hpp"

namespace trainsitter {

// MessagePack, because paths need not be UTF-8.
std::string encode(const RunBrief& brief) {
  const CheckpointReport checkpoint = brief.resume.checkpoint.value_or(CheckpointReport{});
  Json notes = Json::array();
  for (const Note& note : brief.resume.notes) notes.push_back(Json::array({note.action, note.message}));
  std::string bytes;
  Json::to_msgpack(Json{{"folder", brief.folder.native()},
                        {"name", brief.name},
                        {"command", brief.command},
                        {"values", brief.values},
                        {"started", json_of(brief.started)},
                        {"continued", brief.continued.native()},
                        {"launch", launch_json(brief.launch)},
                        {"is_resumed", brief.is_resumed},
                        {"notes", notes},
                        {"obstacles", brief.resume.obstacles},
                        {"checkpoint", checkpoint.path},
                        {"step", json_of(checkpoint.step)},
                        {"counts_epochs", checkpoint.counts_epochs},
                        {"written", json_of(checkpoint.written)}},
                   bytes);
  return bytes;
}

RunBrief decode_run_brief(std::string_view bytes) {
  const Json json = Json::from_msgpack(bytes);
  Resume resume{.obstacles = strings_in(json["obstacles"])};
  for (const Json& note : json["notes"]) resume.notes.push_back({note[0], note[1]});
  const CheckpointReport checkpoint{.path = json["checkpoint"],
                                    .step = member_as<std::int64_t>(json, "step"),
                                    .counts_epochs = json["counts_epochs"],
                                    .written = time_at(json["written"])};
  if (!checkpoint.path.empty()) resume.checkpoint = checkpoint;
  return {json["folder"].get<std::string>(),
          json["name"],
          strings_in(json["command"]),
          string_members_of(json["values"]),
          time_at(json["started"]),
          resume,
          json["continued"].get<std::string>(),
          launch_from(json["launch"]),
          json["is_resumed"]};
}

}  // namespace trainsitter

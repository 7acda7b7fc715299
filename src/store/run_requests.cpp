#include "store/run_requests.hpp"

#include "base/text.hpp"
#include "model/json.hpp"

namespace trainsitter {
namespace {

constexpr const char* stop_file = "stop";
constexpr const char* stop_after_checkpoint_file = "stop-after-checkpoint";
constexpr const char* save_file = "save";
constexpr const char* saved_file = "saved.json";
constexpr const char* hold_file = "hold";

}  // namespace

Result<> request_stop(const Path& folder, bool after_checkpoint) {
  const auto made = open_file(folder / (after_checkpoint ? stop_after_checkpoint_file : stop_file), O_WRONLY | O_CREAT);
  if (!made) return std::unexpected(made.error());
  return {};
}

bool stop_is_requested(const Path& folder) { return !folder.empty() && is_present(folder / stop_file); }

Result<Time> request_save(const Path& folder) {
  if (const auto made = replace_file(folder / save_file, ""); !made) return std::unexpected(made.error());
  const auto status = file_status(folder / save_file);
  if (!status) return std::unexpected(status.error());
  return modified_time(*status);
}

Result<> answer_save(const Path& folder, const AnswerSave& answer) {
  return replace_file(folder / saved_file,
                      to_text({{"asked", json_of(answer.asked)}, {"path", answer.path}, {"refusal", answer.refusal}}));
}

std::optional<AnswerSave> read_save_answer(const Path& folder) {
  const Json json = parse_object(read_file(folder / saved_file).value_or(""));
  return member_as<Time>(json, "asked").transform([&](Time asked) {
    return AnswerSave{asked, member_as<std::string>(json, "path").value_or(""), text_member(json, "refusal")};
  });
}

void withdraw_requests(const Path& folder) {
  for (const char* const name : {stop_file, stop_after_checkpoint_file, save_file, hold_file})
    ::unlink((folder / name).c_str());
}

Result<> hold_until(const Path& folder, Time until) {
  return replace_file(folder / hold_file, fmt::format("{:.3f}\n", unix_seconds(until)));
}

OwnerRequests read_owner_requests(const Path& folder, Time now) {
  if (folder.empty()) return {};
  const auto after_checkpoint = file_status(folder / stop_after_checkpoint_file);
  const auto save = file_status(folder / save_file);
  const bool awaits_save =
      save && modified_time(*save) > read_save_answer(folder).value_or(AnswerSave{}).asked + Seconds{0.001};
  return {.holds = parse_real(trim(read_file(folder / hold_file, 64).value_or(""))) > unix_seconds(now),
          .stops = stop_is_requested(folder),
          .stops_after_checkpoint = after_checkpoint ? std::optional{modified_time(*after_checkpoint)} : std::nullopt,
          .saves = awaits_save ? std::optional{modified_time(*save)} : std::nullopt};
}

}  // namespace trainsitter

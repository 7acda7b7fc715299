#include "store/probe_files.hpp"

#include "model/json.hpp"

namespace trainsitter {
namespace {

Json json_in(const Path& file) { return parse_object(read_file(file, 1 << 16).value_or("")); }

}  // namespace

Result<> enable_probe(const Path& folder, const ProfileOptions& options,
                      const std::optional<ProfileSchedule>& schedule) {
  const std::int64_t every = schedule && !schedule->counts_epochs ? schedule->every : 0;
  return replace_file(folder / "hook/probe.json",
                      to_text({{"steps", options.steps}, {"stacks", options.stacks}, {"every", every}}));
}

bool has_probe(const Path& folder) { return !folder.empty() && is_present(folder / "hook/probe.json"); }

std::optional<ProbeStatus> read_probe_status(const Path& folder) {
  const Json json = json_in(folder / "hook/status.json");
  const auto steps = member_as<std::int64_t>(json, "steps");
  if (steps < 0 || steps > std::int64_t{1} << 50) return std::nullopt;
  return ProbeStatus{member_as<int>(json, "pid").value_or(0), *steps,
                     member_as<std::int64_t>(json, "parameters").value_or(0)};
}

std::optional<StepPart> read_step_part(const Path& folder, int pid) {
  const Json json = folder.empty() ? Json{} : json_in(folder / fmt::format("hook/part-{}.json", pid));
  const auto longest = member_as<Seconds>(json, "longest_seconds");
  return longest ? std::optional{StepPart{text_member(json, "name"), *longest}} : std::nullopt;
}

std::vector<CaughtSignal> read_caught_signals(const Path& folder) {
  std::vector<CaughtSignal> signals;
  const std::string text = folder.empty() ? "" : read_file(folder / "hook/signals.jsonl").value_or("");
  for (const std::string_view line : split(text, '\n')) {
    const Json json = parse_object(line);
    const auto number = [&](const char* key) { return member_as<int>(json, key).value_or(0); };
    if (const auto time = member_as<Time>(json, "time"))
      signals.push_back({number("pid"), number("signal"), *time, number("family")});
  }
  return signals;
}

Result<> watch_writes_in(const Path& folder, const Path& watched) {
  return replace_file(folder / "hook/watched-folder", real_path(watched).native());
}

NotedWrites read_noted_writes(const Path& folder) {
  NotedWrites writes;
  const std::string text = folder.empty() ? "" : read_file(folder / "hook/writes.txt").value_or("");
  for (const std::string_view line : split(text, '\n')) {
    if (line.size() > 1) (line[0] == 'd' ? writes.folders : writes.files).emplace(line.substr(1));
  }
  return writes;
}

Result<std::string> request_profile(const Path& folder, const ProfileOptions& options) {
  std::string id = fmt::format("{:.6f}-{}", unix_seconds(wall_now()), ::getpid());
  const std::string name = fmt::format("step-{}", read_probe_status(folder).value_or(ProbeStatus{}).steps);
  std::string unused = name;
  for (int number = 2; is_present(folder / traces_folder / unused); ++number)
    unused = fmt::format("{}-{}", name, number);
  const auto written =
      replace_file(folder / "hook/request.json",
                   to_text({{"id", id}, {"folder", unused}, {"steps", options.steps}, {"stacks", options.stacks}}));
  if (!written) return std::unexpected(written.error());
  return id;
}

std::string profile_request_id(const Path& folder) { return text_member(json_in(folder / "hook/request.json"), "id"); }

std::vector<ProbeAnswer> probe_answers(const Path& folder, const std::string& id) {
  std::vector<ProbeAnswer> answers;
  for (const auto& entry : list_folder_or_nothing(folder / "hook")) {
    const Json json = entry.path().filename().native().starts_with("answer-") ? json_in(entry.path()) : Json{};
    if (member(json, "id") == id)
      answers.push_back({Path{text_member(json, "folder")}.filename(), text_member(json, "error"),
                         member_as<int>(json, "ranks").value_or(1)});
  }
  return answers;
}

}  // namespace trainsitter

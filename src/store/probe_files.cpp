#include "store/probe_files.hpp"

#include "model/json.hpp"

namespace trainsitter {
namespace {

Json json_in(const Path& file) { return parse_object(read_file(file, 1 << 16).value_or("")); }

}  // namespace

Result<> enable_probe(const Path& folder, const ProbeSettings& settings) {
  const auto& schedule = settings.schedule;
  std::error_code ignored;
  std::filesystem::create_directory(probe_facts_in(folder), ignored);
  std::filesystem::create_directory(folder / "hook/stages", ignored);
  std::filesystem::create_directory(folder / "hook/setup", ignored);
  return replace_file(folder / "hook/probe.json",
                      to_text({{"steps", settings.profile.steps},
                               {"stacks", settings.profile.stacks},
                               {"every", schedule && !schedule->counts_epochs ? schedule->every : 0},
                               {"restarts", settings.restarts},
                               {"hands_over", settings.hands_over},
                               {"grace", settings.grace.count()},
                               {"continues", settings.continues},
                               {"checks_tensors", settings.checks_tensors},
                               {"directory", real_path(".").native()}}));
}

Result<> write_probe_orders(const Path& folder, const ProbeOrders& orders) {
  return replace_file(folder / "hook/orders.json", to_text({{"attempt", orders.attempt},
                                                            {"has_loss", orders.has_loss},
                                                            {"save", orders.save},
                                                            {"holds", orders.holds},
                                                            {"stops", orders.stops},
                                                            {"is_timed", orders.is_timed}}));
}

void agree_on_step(const Path& folder, std::int64_t order, std::int64_t step) {
  std::error_code ignored;
  std::filesystem::create_symlink(std::to_string(step), folder / fmt::format("hook/stages/save-{}", order), ignored);
}

std::map<std::string, std::int64_t> read_imported_sources(const Path& folder) {
  return counts_in(parse_object(read_file(folder / "hook/sources.json").value_or("")));
}

std::string loop_that_saved(const Path& folder, const std::string& checkpoint) {
  std::pair<std::optional<Time>, std::string> latest;
  for (const auto& entry : list_folder_or_nothing(folder / "hook/stages")) {
    Json loop = json_in(entry.path());
    const auto saved = member_as<Time>(member(loop, "saves"), checkpoint);
    if (saved <= latest.first) continue;
    loop.erase("saves");
    latest = {saved, to_text(loop)};
  }
  return latest.second;
}

Result<> note_loop_that_saved(const Path& folder, const std::string& checkpoint, Time time, std::string_view loop) {
  Json record = parse_object(loop);
  if (!record.contains("name")) return {};
  record["saves"][checkpoint] = json_of(time);
  std::error_code ignored;
  std::filesystem::create_directories(folder / "hook/stages", ignored);
  return replace_file(folder / fmt::format("hook/stages/restored-{:x}.json", std::hash<std::string>{}(checkpoint)),
                      to_text(record));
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

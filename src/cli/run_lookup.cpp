#include "cli/run_lookup.hpp"

#include "cli/options.hpp"
#include "query/stored_run.hpp"
#include "store/run_folder.hpp"

namespace trainsitter {
namespace {

std::optional<Path> latest_of(const std::vector<Path>& folders) {
  std::optional<std::pair<Time, Path>> latest;
  for (const Path& folder : folders) {
    const RunRecord record = read_run_record(folder).value_or(RunRecord{});
    // A run that has been resumed counts from then.
    Time started = record.started;
    for (std::size_t at = 1; at < record.attempts.size(); ++at) {
      if (record.attempts[at - 1].requeued) started = record.attempts[at].started;
    }
    if (!latest || started > latest->first) latest = {started, folder};
  }
  return latest ? std::optional{latest->second} : std::nullopt;
}

// Those in subfolders count only if there is none at the top.
std::vector<Path> runs_named(const std::string& name, const Path& parent) {
  if (is_run_folder(parent / name)) return {parent / name};
  for (const auto list : {run_folders_in, run_folders_below}) {
    std::vector<Path> named = list(parent);
    std::erase_if(named, [&](const Path& folder) {
      const std::string whole = folder.filename();
      return whole != name && whole.substr(0, whole.rfind('_')) != name;
    });
    if (!named.empty()) return named;
  }
  return {};
}

std::unexpected<Error> no_run_in(const Path& parent) {
  return fail("there is no run in {}; name one, or give --dir", parent.native());
}

// A package may be called as its runs are, as in `python -m train`.
bool is_own_path(const Path& path) {
  return is_present(path) && !is_present(path / "__init__.py") && !is_present(path / "__main__.py");
}

}  // namespace

std::optional<Path> run_folder_at(const Path& path) {
  if (!is_folder(path)) return std::nullopt;
  return is_run_folder(path) ? path : latest_of(run_folders_in(path));
}

Result<Path> find_run(std::span<const std::string> words, const Settings& settings) {
  const Path parent = settings.runs_folder();
  if (words.empty()) {
    const auto latest = latest_of(run_folders_below(parent));
    return latest ? Result<Path>{*latest} : no_run_in(parent);
  }
  if (is_run_folder(words[0])) return words[0];
  if (const auto latest = latest_of(runs_named(words[0], parent))) return *latest;
  if (const auto latest = run_folder_at(words[0])) return *latest;
  return fail("{} is not a run folder, nor the name of a run in {}", words[0], parent.native());
}

Result<std::vector<Path>> find_runs(std::span<const std::string> words, const Settings& settings) {
  std::vector<Path> folders;
  for (std::size_t at = 0; at < std::max<std::size_t>(1, words.size()); ++at) {
    const bool may_hold_runs = !words.empty() && is_folder(words[at]) && !is_run_folder(words[at]);
    std::vector<Path> held = may_hold_runs ? run_folders_below(words[at]) : std::vector<Path>{};
    if (held.empty() && !words.empty() && !is_run_folder(words[at])) {
      held = runs_named(words[at], settings.runs_folder());
      const auto latest = latest_of(held);
      std::erase_if(held, [&](const Path& one) { return one != latest && state_of_run(one) != RunState::running; });
    }
    folders.insert(folders.end(), held.begin(), held.end());
    if (!held.empty()) continue;
    const auto folder = find_run(words.subspan(at), settings);
    if (!folder) return std::unexpected(folder.error());
    folders.push_back(*folder);
  }
  return folders;
}

Result<std::vector<std::string>> paths_for(std::span<const std::string> words, const Settings& settings) {
  if (words.empty()) {
    const auto latest = find_run(words, settings);
    if (!latest) return std::unexpected(latest.error());
    return std::vector{latest->native()};
  }
  std::vector<std::string> paths{words.begin(), words.end()};
  for (std::string& path : paths) {
    if (path != "-" && !is_own_path(path)) path = latest_of(runs_named(path, settings.runs_folder())).value_or(path);
  }
  return paths;
}

Result<std::vector<Path>> paths_to_compare(std::span<const std::string> words, const Settings& settings) {
  const Path parent = settings.runs_folder();
  std::vector<Path> paths = words.empty() ? run_folders_below(parent) : std::vector<Path>{};
  for (const std::string& word : words) {
    const bool may_hold_runs = is_folder(word) && !is_run_folder(word);
    std::vector<Path> runs = may_hold_runs ? run_folders_below(word) : std::vector<Path>{};
    if (runs.empty() && !is_own_path(word)) runs = runs_named(word, parent);
    if (runs.empty()) runs = {word};
    paths.insert(paths.end(), runs.begin(), runs.end());
  }
  if (paths.empty()) return no_run_in(parent);
  return paths;
}

Result<Settings> settings_for_run(const Path& folder, const SettingValues& values) {
  SettingValues merged = values;
  const auto record = read_run_record(folder);
  if (!record && record.error().number == ENOTSUP) return std::unexpected(record.error());
  if (record) merged.merge(judging_values(record->settings));
  return settings_from(merged);
}

Result<std::unique_ptr<Viewer>> open_viewer(const Path& path, const Invocation& invocation, bool follows,
                                            const ReadObserver& observer) {
  const auto run = run_folder_at(path);
  const auto settings = run ? settings_for_run(*run, invocation.values) : invocation.settings;
  if (!settings) return std::unexpected(settings.error());
  auto viewer = std::make_unique<Viewer>(run.value_or(path), run.has_value(), settings->analysis, follows);
  if (const auto read = viewer->read(observer); !read) return std::unexpected(read.error());
  return viewer;
}

Result<> require_not_an_input(const Path& output, const Invocation& invocation) {
  std::error_code ignored;
  const auto is_output = [&](const Path& file) { return std::filesystem::equivalent(file, output, ignored); };
  for (const Path path : invocation.arguments) {
    const Path folder = run_folder_at(path).value_or(path);
    if (is_output(path) || std::ranges::any_of(std::array{run_record_file, output_file, journal_file},
                                               [&](std::string_view name) { return is_output(folder / name); }))
      return fail("{} is what is being read, and is not written over", output.native());
  }
  return {};
}

}  // namespace trainsitter

#pragma once

#include "cli/settings.hpp"
#include "query/viewer.hpp"

namespace trainsitter {

// The run folder that a path stands for: itself, or the latest run if it is a folder of runs.
std::optional<Path> run_folder_at(const Path& path);

// The first word is a path, or a run's name within --dir: "train_2", or "train" for the latest of that name. With no
// word it is the latest run.
Result<Path> find_run(std::span<const std::string> words, const Settings& settings);
// A folder of runs stands for all in it.
Result<std::vector<Path>> find_runs(std::span<const std::string> words, const Settings& settings);
// For commands that read logs too: what is no path and names a run becomes its folder.
Result<std::vector<std::string>> paths_for(std::span<const std::string> words, const Settings& settings);
// Here a name without its number stands for all of that name, and no word for all runs.
Result<std::vector<Path>> paths_to_compare(std::span<const std::string> words, const Settings& settings);

// The settings that a run was started with, under those of this call.
Result<Settings> settings_for_run(const Path& folder, const SettingValues& values);

// For a run, a folder of runs or any log, which it has read when it is returned.
Result<std::unique_ptr<Viewer>> open_viewer(const Path& path, const Invocation& invocation, bool follows,
                                            const ReadObserver& observer);

Result<> require_not_an_input(const Path& output, const Invocation& invocation);

}  // namespace trainsitter

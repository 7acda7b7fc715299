#pragma once

#include "cli/settings.hpp"
#include "query/viewer.hpp"

namespace trainsitter {

// The run folder that a path stands for: itself, or the latest run if it is a folder of runs.
std::optional<Path> run_folder_at(const Path& path);

// Also takes a run's name, "train_2" or "train", within --dir.
Result<Path> find_run(const std::string& name, const Settings& settings);

// The settings that a run was started with, under those of this call.
Result<Settings> settings_for_run(const Path& folder, const SettingValues& values);

// For a run, a folder of runs or any log, which it has read when it is returned.
Result<std::unique_ptr<Viewer>> open_viewer(const Path& path, const Invocation& invocation, bool follows,
                                            const ReadObserver& observer);

Result<> require_not_an_input(const Path& output, const Invocation& invocation);

}  // namespace trainsitter

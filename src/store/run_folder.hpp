#pragma once

#include <optional>
#include <string>

#include "base/files.hpp"

namespace trainsitter {

inline constexpr std::string_view run_record_file = "run.json";
inline constexpr std::string_view output_file = "output.log";
inline constexpr std::string_view journal_file = "events.jsonl";
inline constexpr std::string_view policy_file = "policy.json";
inline constexpr std::string_view report_file = "report.html";

// Makes parent/name_N with the next free N. Concurrent calls get different folders.
Result<Path> create_run_folder(const Path& parent, const std::string& name);

bool is_run_folder(const Path& path);

// In the order in which they were started.
std::vector<Path> run_folders_in(const Path& parent);

// Also those in its subfolders, up to 4 levels down and in the first 5,000 folders.
std::vector<Path> run_folders_below(const Path& parent);

// In the order in which they were written.
std::vector<Path> event_files_in(const Path& folder);

// "train" for `python -u train.py --epochs 3`.
std::string name_for_command(std::span<const std::string> command);

}  // namespace trainsitter

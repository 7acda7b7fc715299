#include "store/run_folder.hpp"

#include <set>

#include "base/text.hpp"
#include "logs/sources.hpp"

namespace trainsitter {

Result<Path> create_run_folder(const Path& parent, const std::string& name) {
  std::error_code error;
  std::filesystem::create_directories(parent, error);
  if (error) return fail_system("create", parent.native(), error.value());

  // After the highest, so that the order of the numbers is the order of the runs even when some are deleted.
  std::int64_t number = 0;
  const std::string prefix = name + "_";
  for (const auto& entry : list_folder_or_nothing(parent)) {
    const std::string sibling = entry.path().filename();
    if (sibling.starts_with(prefix))
      number = std::max<std::int64_t>(number, parse_integer<int>(sibling.substr(prefix.size())).value_or(0));
  }
  while (true) {
    Path folder = parent / (prefix + std::to_string(++number));
    if (::mkdir(folder.c_str(), 0777) == 0) return folder;
    if (errno != EEXIST) return fail_system("create", folder.native());
  }
}

bool is_run_folder(const Path& path) {
  if (is_present(path / journal_file) && is_present(path / output_file)) return true;
  return read_file(path / run_record_file).value_or("").contains("\"trainsitter_version\"");
}

std::vector<Path> run_folders_in(const Path& parent) {
  std::vector<Path> folders;
  for (const auto& entry : list_folder_or_nothing(parent)) {
    std::error_code ignored;
    if (entry.is_directory(ignored) && is_run_folder(entry.path())) folders.push_back(entry.path());
  }
  std::ranges::stable_sort(folders, {}, [](const Path& folder) {
    const std::string name = folder.filename();
    const std::size_t cut = std::min(name.rfind('_'), name.size() - 1);
    return std::pair{name.substr(0, cut), parse_integer(name.substr(cut + 1)).value_or(0)};
  });
  return folders;
}

std::vector<Path> run_folders_below(const Path& parent) {
  constexpr int deepest = 4;
  constexpr std::size_t most_searched = 5000;
  std::vector<Path> found;
  std::vector<std::pair<Path, int>> searched{{parent, 0}};
  for (std::size_t at = 0; at < searched.size(); ++at) {
    const auto [folder, depth] = searched[at];
    const std::vector<Path> runs = run_folders_in(folder);
    found.insert(found.end(), runs.begin(), runs.end());
    const std::set<Path> known(runs.begin(), runs.end());
    if (depth == deepest) continue;
    for (const auto& entry : list_folder_or_nothing(folder)) {
      std::error_code ignored;
      const bool is_plain = entry.is_directory(ignored) && !entry.is_symlink(ignored) &&
                            !entry.path().filename().native().starts_with('.') && !known.contains(entry.path());
      if (is_plain && searched.size() < most_searched) searched.emplace_back(entry.path(), depth + 1);
    }
  }
  return found;
}

std::vector<Path> event_files_in(const Path& folder) {
  std::vector<Path> files;
  for (const auto& entry : list_folder_or_nothing(folder)) {
    if (is_event_file_name(entry.path())) files.push_back(entry.path());
  }
  return files;
}

std::string name_for_command(std::span<const std::string> command) {
  std::string name = Path{command.front()}.stem();
  for (std::size_t at = 0; at < command.size(); ++at) {
    const Path word{command[at]};
    const bool is_script =
        (word.extension() == ".py" || word.extension() == ".sh") && !contains_any(command[at], {" ", "="});
    const bool is_module = at > 0 && command[at - 1] == "-m" && !command[at].starts_with("torch.distributed");
    if (is_script || is_module) {
      name = is_script ? word.stem().string() : command[at];
      break;
    }
  }
  name = fit_for_file_name(name);
  return name.empty() || name[0] == '.' ? "run" : name.substr(0, 64);
}

}  // namespace trainsitter

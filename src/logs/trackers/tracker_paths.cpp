#include "logs/trackers/tracker_paths.hpp"

#include <array>

#include "base/text.hpp"
#include "logs/trackers/mlflow_folder.hpp"
#include "logs/trackers/sqlite.hpp"

namespace trainsitter {

bool is_wandb_file_name(const Path& path) { return path.native().ends_with(".wandb"); }

std::string wandb_run_id_of(const Path& file) {
  const Path folder = file.parent_path();
  return folder.filename().native().contains("run-") ? folder.parent_path() / file.stem() : file;
}

std::string wandb_start_in_name(const Path& file) {
  const std::string folder = file.parent_path().filename();
  return {std::ranges::find_if(folder, is_digit), folder.end()};
}

bool is_wandb_debug_log(const Path& path) {
  const std::string name = path.filename();
  if (is_one_of(name, {"debug-internal.log", "debug-core.log"}) || name.starts_with("debug-cli.")) return true;
  // Jobs call their own logs so too.
  return name == "debug.log" &&
         (is_present(path.parent_path() / "debug-internal.log") || path.parent_path().filename() == "wandb");
}

bool is_mlflow_database_name(const Path& path) {
  return is_one_of(path.extension().native(), {".db", ".sqlite", ".sqlite3"}) &&
         contains_any(path.filename().native(), {"mlflow", "mlruns"});
}

bool is_database(const Path& path) {
  // Opening a named pipe would wake its writer.
  const auto status = file_status(path);
  if (!status || !S_ISREG(status->st_mode)) return false;
  // A new one is empty, and closing a descriptor of our own would drop the locks that SQLite holds for us.
  if (is_mlflow_database_name(path)) return true;
  const auto fd = open_file(path, O_RDONLY | O_NONBLOCK);
  std::array<char, Sqlite::magic.size()> start;
  return fd && read_at(fd->get(), start, 0).value_or("") == Sqlite::magic;
}

bool is_mlflow_artifact_folder(const Path& path) {
  const std::string run = path.parent_path().filename();
  return path.filename() == "artifacts" && run.size() == 32 &&
         run.find_first_not_of("0123456789abcdef") == std::string::npos;
}

std::optional<Path> mlflow_run_of_metric(const Path& path) {
  for (Path folder = path.parent_path(); folder.has_relative_path(); folder = folder.parent_path()) {
    Path run = folder.has_parent_path() ? folder.parent_path() : ".";
    if (folder.filename() == "metrics" && look_at_mlflow_run(run)) return run;
  }
  return std::nullopt;
}

}  // namespace trainsitter

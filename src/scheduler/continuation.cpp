#include "scheduler/continuation.hpp"

#include "base/secrets.hpp"
#include "store/run_folder.hpp"
#include "store/run_requests.hpp"

namespace trainsitter {

std::optional<EarlierRun> run_to_continue(const Path& parent, const std::string& name,
                                          const std::vector<std::string>& command, const SlurmIdentity& identity) {
  if (identity.restart_count == 0) return std::nullopt;
  std::optional<EarlierRun> latest;
  for (const Path& folder : run_folders_in(parent)) {
    auto record = folder.filename().native().starts_with(name + "_") ? read_run_record(folder) : fail("");
    if (!record || record->name != name || !record->slurm) continue;
    if (latest && is_same_command(latest->record.command, command) && !is_same_command(record->command, command))
      continue;
    const SlurmIdentity& earlier = *record->slurm;
    if (earlier.job == identity.job && earlier.task == identity.task && earlier.restart_count < identity.restart_count)
      latest = {folder, std::move(*record)};
  }
  const bool is_over = latest && (latest->record.state == RunState::finished ||
                                  (latest->record.state == RunState::stopped && stop_is_requested(latest->folder)));
  return is_over ? std::nullopt : latest;
}

}  // namespace trainsitter

#pragma once

#include <map>
#include <set>

#include "base/files.hpp"
#include "model/checkpoint.hpp"

// checkpoints.jsonl: a first line on the run, and then one for each checkpoint that it has judged and each spare.
namespace trainsitter {

// Runs that agree in these are of the same command.
struct CommandIdentity {
  std::vector<std::string> words;  // Masked.
  std::string directory;
  std::string array_task;

  bool operator==(const CommandIdentity&) const = default;
};

// As it will be read back, which is not exact for bytes that are no text.
CommandIdentity as_stored(const CommandIdentity& command);

// Checksums, by path.
using SourceSums = std::map<std::string, std::int64_t>;

struct CheckpointRecord {
  CommandIdentity command;
  std::string folder;  // Of the checkpoints, or else the working one. This and the other paths are real.
  Time started;
  bool is_fresh = false;               // It continues none, and none after it continues those before.
  std::vector<std::string> continues;  // Run folders.
  SourceSums sources;
  std::vector<Claim> claims;
  std::optional<Spare> spare;
  std::string run;  // Where it was read from.
};

// Also leaves a link in `state_folder`, by which runs that keep their folders elsewhere find it.
Result<> begin_checkpoint_record(const Path& run, const CheckpointRecord& record, const Path& state_folder);
Result<> append_claims(const Path& run, std::span<const Claim> claims);
Result<> append_spare(const Path& run, const Spare& spare);

// The records of the runs whose checkpoints may lie in one folder.
class CheckpointRecords {
 public:
  CheckpointRecords(const Path& checkpoints, Path runs_folder, Path state_folder)
      : folder_{real_path(checkpoints)}, runs_folder_{std::move(runs_folder)}, state_folder_{std::move(state_folder)} {}

  // Reads what has been added. Returns whether there was anything.
  bool refresh();
  // By their runs' real folders.
  const std::map<std::string, CheckpointRecord>& all() const { return records_; }

 private:
  bool read_on(const Path& run);

  Path folder_;
  Path runs_folder_;
  Path state_folder_;
  std::map<std::string, CheckpointRecord> records_;
  std::map<std::string, std::optional<std::uint64_t>> bytes_read_;  // Nothing for one on another folder.
  std::set<std::string> links_elsewhere_;                           // The links to those.
};

}  // namespace trainsitter

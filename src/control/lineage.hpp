#pragma once

#include "observe/checkpoint_follower.hpp"

// Which earlier runs and checkpoints a new run takes up.
namespace trainsitter {

struct LineageRequest {
  enum class Use : std::uint8_t {
    none,     // The job is told of no checkpoint.
    watches,  // It is running already, so what is being written is its own.
    resumes,
  };

  CheckpointOptions checkpoints;
  Path runs_folder;
  CommandIdentity command;
  Use use{};
  bool is_fresh = false;
  std::optional<Path> resume_from;
  std::optional<Path> own_run;        // It goes on in a new allocation.
  bool yields_to_later_runs = false;  // It is refused if one has saved where it does.
  ResumeRequest resume;
};

struct Lineage {
  CheckpointRecord record;  // Its `run` is set if it has been begun already.
  Resume resume;
  bool has_other_writer = false;
  std::optional<std::string> refusal;
};

CommandIdentity identity_of(std::vector<std::string> masked_command, const Path& directory);

// The error is a refusal, or that --resume-from names no good checkpoint.
Result<Lineage> trace_lineage(const LineageRequest& request, const Inspection& inspection);

// Begins the run's record, and returns whether another live run saves in the same folder, if that `is_named`.
bool join_folder(const Path& run, const Lineage& lineage, const Path& runs_folder, bool is_named = true);

}  // namespace trainsitter

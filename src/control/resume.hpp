#pragma once

#include "checkpoint/checkpoint_index.hpp"
#include "model/job_control.hpp"

namespace trainsitter {

// What a run has to resume from besides its folder of checkpoints.
struct ResumeSources {
  Path run_folder;
  std::optional<Spare> spare;
  std::optional<std::string> first;  // What its first attempt was given, which may lie anywhere.
};

// Says why nothing can be chosen, unless the index has been scanned and what it shows can be believed.
Resume scan_for_resume(CheckpointIndex& index, const ResumeRequest& request);

// Chooses the newest good checkpoint in a scanned index, and moves those after it where a framework's own resume cannot
// pick them.
Resume choose_and_clear(CheckpointIndex& index, const ResumeRequest& request, const ResumeSources& sources,
                        const Inspection& inspection);

// For a job that is running: moves those that are still bad, and that nothing is writing.
std::vector<Note> clear_obstacles(CheckpointIndex index, std::span<const std::string> obstacles,
                                  const Path& run_folder);

// For a path that may be one checkpoint or a folder of them.
Result<CheckpointReport> newest_at(const Path& path, const Inspection& inspection);

}  // namespace trainsitter

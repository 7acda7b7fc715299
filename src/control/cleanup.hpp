#pragma once

#include <future>

#include "checkpoint/pruner.hpp"
#include "model/job_control.hpp"

namespace trainsitter {

// Prunes a folder of checkpoints, and says what it has deleted and what went wrong.
std::vector<Note> clean_up(CheckpointIndex& index, const PruneRequest& request, const Inspection& inspection);

// Does that for a live job, on a thread of the lowest priority. A file system that hangs holds up only that thread.
class BackgroundCleanup {
 public:
  bool is_busy() const { return notes_.valid(); }
  void start(CheckpointIndex index, const PruneRequest& request);
  // Waits up to `patience` for it to end. A trouble is told once, however often it is met.
  std::vector<Note> take_notes(Seconds patience = Seconds{0});

 private:
  std::future<std::vector<Note>> notes_;
  std::vector<std::string> troubles_;
};

}  // namespace trainsitter

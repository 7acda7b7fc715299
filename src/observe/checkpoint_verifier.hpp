#pragma once

#include <memory>
#include <optional>

#include "checkpoint/pruner.hpp"
#include "model/run_snapshot.hpp"

namespace trainsitter {

struct CheckpointOptions {
  std::optional<Path> folder;
  std::uint64_t min_bytes = 0;
  PruneRules rules;
  bool auto_cleanup = false;
  std::optional<double> cleanup_percent;

  std::optional<std::int64_t> pruned_to() const { return auto_cleanup ? std::optional{rules.keep} : std::nullopt; }
};

struct CheckpointLook {
  CheckpointSample sample;
  std::optional<std::string> trouble;
};

// Verifies the checkpoints that were written after `since`, and the newest good one.
CheckpointLook look_at_checkpoints(Shelf& shelf, const Inspection& inspection, Time since);

// Does that again and again for a live job, on a thread of the lowest priority. A file system that hangs holds up
// only that thread.
class CheckpointVerifier {
 public:
  CheckpointVerifier(const CheckpointOptions& options, Time since);
  CheckpointVerifier(const CheckpointVerifier&) = delete;
  CheckpointVerifier& operator=(const CheckpointVerifier&) = delete;
  ~CheckpointVerifier();

  std::optional<CheckpointLook> take_look();
  // A copy of what has been verified so far, so that nobody need read it again.
  Shelf verified() const;

  // Asks for a last look, now that the job has ended, and waits a bounded time for it.
  void finish(const std::function<void()>& while_waiting);

 private:
  struct Shared;
  static void work(const std::shared_ptr<Shared>& shared, Time since);

  std::shared_ptr<Shared> shared_;
};

}  // namespace trainsitter

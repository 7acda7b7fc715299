#pragma once

#include <memory>

#include "observe/checkpoint_follower.hpp"

namespace trainsitter {

// Runs a CheckpointFollower on a thread of the lowest priority. A file system that hangs holds up only that thread.
class CheckpointVerifier {
 public:
  CheckpointVerifier(const CheckpointOptions& options, const CheckpointOwner& owner);
  CheckpointVerifier(const CheckpointVerifier&) = delete;
  CheckpointVerifier& operator=(const CheckpointVerifier&) = delete;
  ~CheckpointVerifier();

  // Call it each second. The times are on the clock of files.
  void note_job(const WriterSample& sample, std::set<int> pids, std::optional<Time> last_step);
  // A change brings a look at once.
  void note_saves(const ReportedSaves& saves);
  void begin_attempt();
  void pin_spare(bool is_pinned);

  std::optional<CheckpointLook> take_look();
  // A copy of what is known so far, so that nobody need read it again.
  CheckpointIndex index() const;

  // Asks for a last look, now that the attempt has ended, and waits a bounded time for it.
  void finish(const std::function<void()>& while_waiting);

 private:
  struct Shared;
  static void work(const std::shared_ptr<Shared>& shared, const CheckpointOptions& options,
                   const CheckpointOwner& owner);

  std::shared_ptr<Shared> shared_;
};

}  // namespace trainsitter

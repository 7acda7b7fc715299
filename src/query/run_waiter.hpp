#pragma once

#include "base/files.hpp"
#include "model/waiting.hpp"

namespace trainsitter {

// Looks at a run's record and journal until what is awaited has come.
class RunWaiter {
 public:
  RunWaiter(Path folder, WaitEvent until, Time now);

  // Returns what has come, once it has. A run's end ends any wait for it.
  std::optional<WaitEvent> poll(Time now);
  const AwaitedRun& run() const { return run_; }

 private:
  void read_record(Time now);
  void read_findings(bool is_first);

  Path folder_;
  WaitEvent until_;
  AwaitedRun run_;
  Time checkpoints_after_;
  off_t journal_bytes_ = -1;
  std::int64_t last_id_at_first_ = 0;
  std::optional<Time> ended_;
  bool is_over_ = false;
};

}  // namespace trainsitter

#pragma once

#include <functional>
#include <memory>

#include "host/process_tree.hpp"
#include "model/job_control.hpp"
#include "model/run_snapshot.hpp"
#include "store/run_record.hpp"

namespace trainsitter {

// The batch system that a run is under: its time limit, its steps on other nodes, and its queue.
class Scheduler {
 public:
  virtual ~Scheduler() = default;

  // Call it each second. It never waits.
  virtual AllocationStatus tick(const ProcessTree& job, Time now) = 0;
  virtual std::vector<Note> take_notes() = 0;

  virtual void begin_attempt() = 0;
  // Call it until the attempt that has ended has left. `steps_seen` are those that the nodes' samplers named.
  virtual Departure clear_nodes(std::span<const std::string> steps_seen, Time now) = 0;

  // Names the node after a hardware fault, and says how to avoid it.
  virtual void explain(Failure& failure) const = 0;
  virtual bool was_cancelled(const Failure& failure) const = 0;
  // It waits for the answer, and never revives a job that someone has cancelled.
  virtual RequeueReport requeue(const RequeueRequest& request, const std::function<void()>& while_waiting) = 0;
};

// Null for a run that is under none.
std::unique_ptr<Scheduler> scheduler_of(const RunRecord& run, bool wants_requeue);

}  // namespace trainsitter

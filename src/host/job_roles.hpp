#pragma once

#include <map>
#include <optional>
#include <set>

#include "host/process_tree.hpp"
#include "host/thread_times.hpp"
#include "model/moment.hpp"

namespace trainsitter {

struct ProcessRoles {
  std::map<pid_t, std::optional<int>> trainers;  // With their ranks.
  std::set<pid_t> loader_workers;
};

// Tells a job's trainers from its loader workers, and samples what the main thread of each is doing.
class JobRoles {
 public:
  void glance(const ProcessTree& tree);
  // Fills in the gauges on trainers, workers and waits for the disk, from the glances since the last call.
  void take(Moment& moment, const ThreadTimes::Use& use);

  // The one that has worked most, or 0.
  pid_t chief() const { return chief_; }
  std::map<int, pid_t> ranks() const;
  ProcessRoles roles() const;

 private:
  enum class Role : std::uint8_t { other, trainer, worker };
  enum class Doing : std::uint8_t { running, on_disk, own_wait, polling, on_lock, count };

  struct Tally {
    std::array<double, static_cast<std::size_t>(Doing::count)> seen{};

    double& operator[](Doing doing) { return seen[static_cast<std::size_t>(doing)]; }
    // Nothing if it is empty.
    std::optional<double> share(std::initializer_list<Doing> kinds) const;
  };

  struct Process {
    ProcessId id;
    std::string name;
    PolledFile channel;
    std::optional<int> rank;
    Role role = Role::other;
    pid_t trainer = 0;  // Of a worker.
    Tally own;          // These two are of a trainer.
    Tally workers;
    Tally sleeps;  // Fading, so that a short moment has an answer too.
  };

  void meet(const ProcessTree& tree);
  void find_unmarked_rank(const ProcessTree& tree);
  void find_spawned_ranks(const ProcessTree& tree);
  void assign_roles(const ProcessTree& tree);
  static Doing doing_of(Process& process, char state);

  std::map<pid_t, Process> processes_;
  int threads_ = 0;
  pid_t chief_ = 0;
  Tally trainers_;
  Tally workers_;
  int most_workers_ = 0;
};

}  // namespace trainsitter

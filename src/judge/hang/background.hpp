#pragma once

#include <map>

#include "model/snapshot.hpp"

namespace trainsitter {

// Tells a stalled job's work from what went on in the background before the stall too, such as a logger's heartbeat.
// Each thread, each process's short-lived children, and its connections to each port have an allowance if they were
// there before the stall and did little.
class BackgroundWork {
 public:
  struct Amount {
    double cpu_seconds = 0;
    double read_bytes = 0;
    double written_bytes = 0;
    double socket_bytes = 0;

    double bytes() const { return read_bytes + written_bytes + socket_bytes; }
  };

  // Of one process, beyond its allowances.
  struct Excess {
    Amount of_threads;
    Amount of_the_rest;  // Short-lived children, and connections.
  };

  // A routine look, which counts once a step has followed it.
  void learn(TreeSnapshot snapshot, Time last_progress);
  void begin_stall(const TreeSnapshot& first_look, Time last_progress);
  // By pid.
  std::map<int, Excess> excess_between(const TreeSnapshot& before, const TreeSnapshot& now);

 private:
  // A pid, and a thread's id, or 0 for short-lived children, or a remote port negated.
  using Key = std::pair<int, int>;

  struct Allowance {
    Amount per_second;
    Amount credit;
  };

  static std::map<Key, Amount> use_between(const TreeSnapshot& before, const TreeSnapshot& now);
  void confirm(Time last_progress);

  std::optional<TreeSnapshot> unconfirmed_;
  std::optional<TreeSnapshot> latest_;
  std::optional<TreeSnapshot> earlier_;
  std::map<Key, Allowance> allowances_;
};

}  // namespace trainsitter

#pragma once

#include <map>
#include <vector>

#include "base/window.hpp"
#include "host/polled_file.hpp"
#include "host/process.hpp"
#include "model/resources.hpp"
#include "model/snapshot.hpp"

namespace trainsitter {

// The descendants of one process, whatever their group or session. A member stays one when its parent dies.
class ProcessTree {
 public:
  struct Member {
    ProcessStatus status;
    std::optional<std::uint64_t> read_bytes;
    std::optional<std::uint64_t> written_bytes;
    PolledFile stat_file;
    PolledFile io_file;
  };

  // The process and all below it, except for ourselves and `helpers`.
  static ProcessTree including(const ProcessId& root, std::vector<ProcessId> helpers = {});
  // All below a supervisor, except for its helpers and what they start.
  static ProcessTree below(const ProcessId& supervisor, std::vector<ProcessId> helpers);

  // Another view of the same processes, to be refreshed at its own pace.
  ProcessTree clone() const;

  // For a process that may have lost its parent before the tree was first read.
  void adopt(const ProcessId& id);

  // Cheap enough to call every second. A process that got a pid which another had at the last listing may be missed.
  TreeUsage refresh(Time now);
  // Looks at every process anew, as is due before acting on the tree.
  TreeUsage rescan(Time now);

  // Its top process is stopped, or the one that has worked most. Others, such as loader workers, may only be waiting.
  bool is_suspended() const;

  // Those that had not ended at the last refresh.
  const std::map<pid_t, Member>& members() const { return members_; }
  // The last to have left, without their ranks.
  std::vector<EndedProcess> ended() const { return ended_.last(); }

 private:
  struct Listing {
    Time time;
    pid_t newest_pid = 0;
    std::vector<pid_t> pids;
  };

  ProcessTree() = default;
  std::vector<pid_t> new_pids(Time now);
  void discover(Time now);
  bool update(Member& member);
  bool is_ours(const ProcessStatus& status) const;

  std::optional<ProcessId> supervisor_;
  std::vector<ProcessId> helpers_;
  std::map<pid_t, Member> members_;
  Window<EndedProcess, 64> ended_;
  Listing listing_;
  PolledFile load_file_{"/proc/loadavg"};
  pid_t newest_pid_ = 0;

  TreeUsage departed_;  // What ended members had used, unless a member inherited their counters.
  TreeUsage last_;
};

}  // namespace trainsitter

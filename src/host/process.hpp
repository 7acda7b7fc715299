#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/files.hpp"

// Any process may be gone at any read, so everything here can come back empty.
namespace trainsitter {

// A pid is reused in time; together with its start it names one process.
struct ProcessId {
  pid_t pid = 0;
  std::uint64_t start_ticks = 0;

  bool operator==(const ProcessId&) const = default;
};

struct ProcessStatus {
  ProcessId id;
  std::string name;
  char state = '?';
  pid_t parent = 0;
  int threads = 0;
  Seconds own_cpu_time{0};
  Seconds reaped_cpu_time{0};  // Of the children that it has waited for.
  std::uint64_t resident_bytes = 0;
  std::uint64_t page_faults = 0;
  std::uint64_t major_faults = 0;  // Those of them that needed the disk.
  bool is_bare_fork = false;       // It has not run a program of its own since it was forked.
  bool is_thread = false;          // /proc answers for the id of any thread, though it lists only the first of each.
  int wait_status = 0;             // Of a zombie, as waitpid() will give it.

  // A process whose first thread has ended shows as a zombie while the others work on.
  bool has_ended() const { return (state == 'Z' || state == 'X') && threads <= 1; }
  bool is_stopped() const { return state == 'T' || state == 't'; }
};

Path proc_path(pid_t pid, std::string_view file);

std::optional<ProcessStatus> parse_process_status(std::string_view stat_line);
std::optional<ProcessStatus> process_status(pid_t pid);
bool is_alive(const ProcessId& id);
Seconds age_of(const ProcessId& id);

// Does nothing if the pid now belongs to another process.
bool send_signal(const ProcessId& id, int signal);

// It has a handler for the signal.
bool handles_signal(pid_t pid, int signal);

// Sorted.
std::vector<pid_t> numbered_entries(const Path& folder);
inline std::vector<pid_t> all_pids() { return numbered_entries("/proc"); }
// Nothing on a kernel that does not list them.
std::optional<std::vector<pid_t>> own_children();
std::vector<ProcessId> present_children();

// Whether CUDA or ROCm has started in it. Nothing if the machine has no such device file, or we may not look.
std::optional<bool> has_gpu_open(pid_t pid);

std::optional<uid_t> owner_of(pid_t pid);
// The number, if it has no name.
std::string user_name(uid_t user);

}  // namespace trainsitter

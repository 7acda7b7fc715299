#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/gpu.hpp"

namespace trainsitter {

struct Frame {
  std::string function;
  std::string file;
  int line = 0;

  bool operator==(const Frame&) const = default;
};

// What a process's GPUs are doing. Spinning is full utilisation at far less power than the run's norm, with the memory
// left alone, as when a kernel waits for a peer.
enum class GpuWork : std::uint8_t { none, spinning, unknown, computing };

// What a thread is blocked on.
enum class Wait : std::uint8_t {
  other,    // Also running, and any wait that may end by itself.
  storage,  // A disk or a network file system.
  person,   // A terminal, a debugger, a stop signal, or a reader of the job's output.
  read,     // A pipe or a Unix socket, with no time limit.
  write,
  child,
  lock,         // One that only its own process can release, with no time limit.
  shared_lock,  // Such as a semaphore of multiprocessing's, with no time limit.
};

// What a thread, or the part of a process that has ended, has used so far.
struct ResourceUse {
  Seconds cpu_time{0};
  std::uint64_t read_bytes = 0;
  std::uint64_t written_bytes = 0;
};

struct ThreadSnapshot {
  int id = 0;
  Time started;
  bool is_of_runtime = false;  // CUDA, NCCL, the probe or the like has started it, and it runs none of the job's code.
  bool is_probes = false;
  ResourceUse used;
  std::int64_t sleeps = 0;
  Wait wait = Wait::other;
  std::vector<std::uint64_t> channels;  // The reading or writing is on one of these.
  std::optional<int> awaited_child;     // Nothing if it may be any.
};

// A process's hold on one direction of a pipe or a pair of Unix sockets.
struct ChannelEnd {
  std::uint64_t channel = 0;
  bool writes = false;
};

struct TcpConnection {
  std::uint64_t id = 0;
  int local_port = 0;
  int remote_port = 0;
  std::uint64_t bytes = 0;  // Both ways.
};

// A part of a step that the probe has seen end many times, and that a trainer is inside now.
struct StepPart {
  std::string name;
  Seconds longest{0};
  Seconds stayed{0};  // As far as close looks have shown, with no work.
};

// One process of a job.
struct ProcessSnapshot {
  int pid = 0;
  int parent = 0;
  std::string name;
  std::optional<int> rank;  // Only of a rank's own process, not of its loader workers.
  std::optional<int> world_size;
  bool is_trainer = false;
  bool is_loader_worker = false;
  bool launches_ranks = false;
  char state = '?';
  std::string wait_channel;
  std::uint64_t page_faults = 0;
  std::vector<ThreadSnapshot> threads;  // The main one first.
  ResourceUse used_by_ended;            // Threads that have ended, and children that it has waited for.
  std::vector<ChannelEnd> channels;
  std::vector<TcpConnection> connections;
  bool has_uncounted_socket = false;  // It leads out of the job, and the kernel does not count its bytes.
  std::vector<Gpu> gpus;
  GpuWork gpu_work = GpuWork::none;
  std::optional<StepPart> part;
  bool awaits_peers = false;  // By its flight recorder.
  std::vector<Frame> stack;   // Of the main thread, innermost first. Empty if it was not taken.
  std::string node;           // Empty on the supervisor's own machine.
};

// A process that has left a job.
struct EndedProcess {
  int pid = 0;
  int parent = 0;
  std::string name;
  Time ended;
  std::optional<int> exit_status;  // As a shell reports it. Known only if its parent was slow to wait for it.
  std::optional<int> rank;
};

// The processes of a job on one machine, at one moment.
struct TreeSnapshot {
  Time time;
  bool is_close = false;  // Taken during a silence, with waits and stacks. Otherwise it has only counters.
  std::vector<ProcessSnapshot> processes;
  std::vector<EndedProcess> ended;  // The latest.
  std::uint64_t output_bytes = 0;   // What the job has printed, or written at our request.
  bool is_partial = false;          // Some of the job runs, or does I/O, where we cannot see it.
  std::vector<Gpu> gpus;
  std::map<std::string, std::vector<Gpu>> gpus_of_nodes;
  std::vector<std::string> unanswered;  // Nodes.
};

// From least to most benefit of the doubt.
enum class Activity : std::uint8_t { idle, spinning, unseen, working };

template <>
struct EnumNames<Activity> {
  static constexpr std::string_view names[] = {"idle", "spinning", "unseen", "working"};
};

struct RankCount {
  int alive = 0;
  int in_collectives = 0;
  int ended = 0;
  std::optional<int> world_size;
};

// For how long some processes have done no work, and what they have done instead.
struct Quiet {
  Seconds length{0};
  Activity kind = Activity::working;
  std::string pause;  // What their stacks say that they are doing, such as "saving".
  std::string proof;  // Why nothing can wake them, if that can be shown on one machine.
  bool gpus_wait = false;
  RankCount ranks;
  std::optional<StepPart> part;  // The slowest, if every trainer is inside one or in a collective.
};

}  // namespace trainsitter

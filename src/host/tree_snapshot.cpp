#include "host/tree_snapshot.hpp"

#include <csignal>

#include "base/contains.hpp"
#include "base/text.hpp"
#include "host/environment.hpp"
#include "host/kernel_files.hpp"
#include "host/launchers.hpp"
#include "host/waits.hpp"

namespace trainsitter {
namespace {

ResourceUse use_in(const Path& folder, Seconds cpu_time) {
  const std::string io = read_file(folder / "io").value_or("");
  return {cpu_time, keyed_number(io, "rchar").value_or(0), keyed_number(io, "wchar").value_or(0)};
}

// Threads are read before the whole, so that the rest is never negative for their having worked on.
void add_threads(ProcessSnapshot& process, std::span<const OpenChannel> open, const SocketTable& sockets,
                 bool is_close) {
  const Time now = steady_now();
  for (const int id : numbered_entries(proc_path(process.pid, "task"))) {
    const Path folder = proc_path(process.pid, fmt::format("task/{}", id));
    const auto status = parse_process_status(read_file(folder / "stat").value_or(""));
    if (!status) continue;
    ThreadSnapshot thread{.id = id, .started = now - age_of(status->id), .used = use_in(folder, status->own_cpu_time)};
    thread.is_probes = id != process.pid && status->name == "trainsitter";
    if (is_close) {
      const std::string text = read_file(folder / "status").value_or("");
      thread.sleeps = static_cast<std::int64_t>(keyed_number(text, "voluntary_ctxt_switches").value_or(0));
      read_wait(process.pid, status->state, open, sockets, thread);
      // An alarm may be set to end the wait.
      if (id == process.pid && thread.wait >= Wait::read && handles_signal(id, SIGALRM)) thread.wait = Wait::other;
      thread.is_of_runtime = id != process.pid && contains_any(status->name, {"cuda", "nccl", "NCCL", "gloo",
                                                                              "tcpstore", "jemalloc", "trainsitter"});
    }
    process.threads.insert(id == process.pid ? process.threads.begin() : process.threads.end(), std::move(thread));
  }
  const ProcessStatus whole = process_status(process.pid).value_or(ProcessStatus{});
  ResourceUse& rest = process.used_by_ended =
      use_in(proc_path(process.pid, ""), whole.own_cpu_time + whole.reaped_cpu_time);
  for (const ThreadSnapshot& thread : process.threads) {
    rest.cpu_time -= thread.used.cpu_time;
    rest.read_bytes -= std::min(rest.read_bytes, thread.used.read_bytes);
    rest.written_bytes -= std::min(rest.written_bytes, thread.used.written_bytes);
  }
}

void add_channels(ProcessSnapshot& process, std::span<const OpenChannel> open, const SocketTable& sockets) {
  for (const OpenChannel& one : open) {
    if (!one.is_socket) {
      if (one.reads) process.channels.push_back({one.inode, false});
      if (one.writes) process.channels.push_back({one.inode, true});
    } else if (const auto tcp = sockets.tcp.find(one.inode); tcp != sockets.tcp.end()) {
      process.connections.push_back(tcp->second);
    } else if (const auto local = sockets.unix_streams.find(one.inode); local != sockets.unix_streams.end()) {
      process.channels.push_back({one.inode, false});
      process.channels.push_back({local->second.peer, true});
    } else {
      process.has_uncounted_socket |= sockets.udp.contains(one.inode);
    }
  }
}

// A Unix socket may lead out of the job, and so does the pipe of its output, which nobody may be reading.
void mark_what_leads_out(TreeSnapshot& tree, const SocketTable& sockets) {
  std::set<std::uint64_t> read_inside;
  for (const ProcessSnapshot& process : tree.processes) {
    for (const ChannelEnd& end : process.channels) {
      if (!end.writes) read_inside.insert(end.channel);
    }
  }
  const auto leads_out = [&](std::uint64_t channel) { return channel != 0 && !read_inside.contains(channel); };
  for (ProcessSnapshot& process : tree.processes) {
    process.has_uncounted_socket |= std::ranges::any_of(process.channels, [&](const ChannelEnd& end) {
      return end.writes && sockets.unix_streams.contains(end.channel) && leads_out(end.channel);
    });
    for (ThreadSnapshot& thread : process.threads) {
      if (thread.wait == Wait::write && std::ranges::any_of(thread.channels, leads_out)) thread.wait = Wait::person;
    }
  }
}

void mark_launchers(std::vector<ProcessSnapshot>& processes) {
  for (const ProcessSnapshot& process : processes) {
    const auto parent = std::ranges::find(processes, process.parent, &ProcessSnapshot::pid);
    // One that has started all but the first is the first itself, and its saves are work.
    const bool is_first_here = process.rank && (process.rank == 0 || variable_of(process.pid, "LOCAL_RANK") == "0");
    if (is_first_here && parent != processes.end() && !parent->rank) parent->launches_ranks = true;
  }
}

}  // namespace

TreeSnapshot snapshot_tree(const ProcessTree& tree, const ProcessRoles& roles, bool is_close) {
  TreeSnapshot snapshot{.time = steady_now(), .is_close = is_close, .ended = tree.ended()};
  std::map<pid_t, std::vector<OpenChannel>> open;
  bool has_sockets = false;
  for (const auto& [pid, member] : tree.members())
    has_sockets |= contains(open[pid] = open_channels_of(pid, !is_close), true, &OpenChannel::is_socket);
  const auto listed_sockets = has_sockets ? read_socket_table(!is_close) : SocketTable{};
  const SocketTable sockets = listed_sockets.value_or(SocketTable{});
  snapshot.is_partial = !listed_sockets;

  for (const auto& [pid, member] : tree.members()) {
    const ProcessStatus& status = member.status;
    const bool is_trainer = roles.trainers.contains(pid);
    ProcessSnapshot process{.pid = pid,
                            .parent = status.parent,
                            .name = status.name,
                            .rank = is_trainer ? roles.trainers.at(pid) : std::nullopt,
                            .is_trainer = is_trainer,
                            .is_loader_worker = roles.loader_workers.contains(pid),
                            .launches_ranks = is_go_between(status.name),
                            .state = status.state,
                            .wait_channel = wait_channel_of(proc_path(pid, "")),
                            .page_faults = status.page_faults};
    if (process.rank) process.world_size = parse_integer<int>(variable_of(pid, "WORLD_SIZE").value_or(""));
    add_threads(process, open[pid], sockets, is_close);
    add_channels(process, open[pid], sockets);
    snapshot.is_partial |= !member.read_bytes;
    if (!process.threads.empty()) snapshot.processes.push_back(std::move(process));
  }
  mark_launchers(snapshot.processes);
  mark_what_leads_out(snapshot, sockets);
  return snapshot;
}

bool has_ranks_elsewhere(std::span<const ProcessSnapshot> processes) {
  return std::ranges::any_of(processes, [](const ProcessSnapshot& process) {
    const auto here =
        process.rank ? parse_integer<int>(variable_of(process.pid, "LOCAL_WORLD_SIZE").value_or("")) : std::nullopt;
    return here && process.world_size > here;
  });
}

}  // namespace trainsitter

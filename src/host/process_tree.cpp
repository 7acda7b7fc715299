#include "host/process_tree.hpp"

#include <algorithm>

#include "base/contains.hpp"
#include "base/text.hpp"
#include "host/helper_process.hpp"
#include "host/kernel_files.hpp"

namespace trainsitter {
namespace {

void add_counters(TreeUsage& sum, const ProcessTree::Member& member) {
  sum.cpu_time += member.status.own_cpu_time + member.status.reaped_cpu_time;
  if (member.read_bytes) sum.read_bytes = sum.read_bytes.value_or(0) + *member.read_bytes;
  if (member.written_bytes) sum.written_bytes = sum.written_bytes.value_or(0) + *member.written_bytes;
}

}  // namespace

ProcessTree ProcessTree::including(const ProcessId& root, std::vector<ProcessId> helpers) {
  ProcessTree tree;
  tree.helpers_ = std::move(helpers);
  if (const auto self = process_status(::getpid())) tree.helpers_.push_back(self->id);
  tree.adopt(root);
  return tree;
}

ProcessTree ProcessTree::below(const ProcessId& supervisor, std::vector<ProcessId> helpers) {
  ProcessTree tree;
  tree.supervisor_ = supervisor;
  tree.helpers_ = std::move(helpers);
  return tree;
}

ProcessTree ProcessTree::clone() const {
  ProcessTree tree;
  tree.supervisor_ = supervisor_;
  tree.helpers_ = helpers_;
  for (const auto& [pid, member] : members_) tree.adopt(member.status.id);
  return tree;
}

void ProcessTree::adopt(const ProcessId& id) {
  members_.try_emplace(id.pid, Member{.status = {.id = id},
                                      .stat_file = PolledFile{proc_path(id.pid, "stat")},
                                      .io_file = PolledFile{proc_path(id.pid, "io")}});
}

bool ProcessTree::update(Member& member) {
  auto status = parse_process_status(member.stat_file.read());
  if (!status || status->id != member.status.id) return false;
  member.status = std::move(*status);
  if (const std::string_view io = member.io_file.read(); !io.empty()) {
    member.read_bytes = keyed_number(io, "rchar");
    member.written_bytes = keyed_number(io, "wchar");
  }
  return !member.status.has_ended();
}

bool ProcessTree::is_ours(const ProcessStatus& status) const {
  if (status.has_ended() || contains(helpers_, status.id)) return false;
  const auto member = members_.find(status.parent);
  const bool under_supervisor = supervisor_ && status.parent == supervisor_->pid;
  if (member == members_.end() && !under_supervisor) return false;
  // The parent's pid may have passed to a stranger since we last looked.
  const auto parent = process_status(status.parent);
  return parent && parent->id == (under_supervisor ? *supervisor_ : member->second.status.id);
}

// A listing of /proc is dear on a full server. In between, it is enough to try the pids that were given out since.
std::vector<pid_t> ProcessTree::new_pids(Time now) {
  constexpr pid_t most_tried = 32;
  constexpr Seconds listing_interval{10};
  const std::string_view load = load_file_.read();
  // Sandboxes that do not keep this figure show 0.
  const pid_t newest = parse_integer<pid_t>(trim(load.substr(load.rfind(' ') + 1))).value_or(0);
  const pid_t before = std::exchange(newest_pid_, newest);
  std::vector<pid_t> pids;
  const bool is_fresh = now - listing_.time < listing_interval || newest == listing_.newest_pid;
  if (before > 0 && newest >= before && newest - before <= most_tried && is_fresh) {
    for (pid_t pid = before + 1; pid <= newest; ++pid) pids.push_back(pid);
    return pids;
  }
  const Listing last = std::exchange(listing_, {now, newest, all_pids()});
  std::ranges::set_difference(listing_.pids, last.pids, std::back_inserter(pids));
  return pids;
}

void ProcessTree::discover(Time now) {
  std::vector<ProcessStatus> unknown;
  for (const pid_t pid : new_pids(now)) {
    auto status = members_.contains(pid) ? std::nullopt : process_status(pid);
    if (status && !status->is_thread) unknown.push_back(std::move(*status));
  }
  // Pids wrap around, so a child may be listed before its parent.
  const auto joins = [&](const ProcessStatus& status) {
    if (!is_ours(status)) return false;
    adopt(status.id);
    return true;
  };
  while (std::erase_if(unknown, joins) > 0) {
  }
}

TreeUsage ProcessTree::refresh(Time now) {
  discover(now);
  std::vector<pid_t> ended;
  for (auto& [pid, member] : members_) {
    if (!update(member)) ended.push_back(pid);
  }
  for (const pid_t pid : ended) {
    const Member& member = members_.at(pid);
    const bool parent_ended = std::ranges::binary_search(ended, member.status.parent);
    if (parent_ended || !members_.contains(member.status.parent)) add_counters(departed_, member);
    const ProcessStatus& last = member.status;
    ended_.push({pid, last.parent, last.name, now,
                 last.has_ended() ? std::optional{exit_of(last.wait_status).status} : std::nullopt});
  }
  for (const pid_t pid : ended) members_.erase(pid);

  TreeUsage usage = departed_;
  usage.time = now;
  for (const auto& [pid, member] : members_) {
    add_counters(usage, member);
    ++usage.processes;
    usage.stopped_processes += member.status.is_stopped() ? 1 : 0;
    usage.resident_bytes += member.status.resident_bytes;
  }
  // A child's counters are in nobody's sum between its end and its parent's wait.
  usage.cpu_time = std::max(usage.cpu_time, last_.cpu_time);
  usage.read_bytes = std::max(usage.read_bytes, last_.read_bytes);
  usage.written_bytes = std::max(usage.written_bytes, last_.written_bytes);
  return last_ = usage;
}

bool ProcessTree::is_suspended() const {
  const auto hardest =
      std::ranges::max_element(members_, {}, [](const auto& entry) { return entry.second.status.own_cpu_time; });
  return std::ranges::any_of(members_, [&](const auto& entry) {
    const ProcessStatus& status = entry.second.status;
    return status.is_stopped() && (entry.first == hardest->first || !members_.contains(status.parent));
  });
}

TreeUsage ProcessTree::rescan(Time now) {
  listing_ = {};
  newest_pid_ = 0;
  return refresh(now);
}

}  // namespace trainsitter

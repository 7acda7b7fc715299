#include "host/oom_counter.hpp"

#include "host/cgroup.hpp"
#include "host/kernel_files.hpp"
#include "host/process.hpp"

namespace trainsitter {

OomKills count_oom_kills(pid_t pid, const Path& root) {
  const auto count_in = [](const Path& file) { return keyed_number(read_file(file).value_or(""), "oom_kill"); };
  OomKills kills{.on_machine = count_in(root / "proc/vmstat")};
  if (const auto group = find_cgroup(pid, "memory", root)) {
    kills.in_cgroup = count_in(group->folders.front() / (group->version2 ? "memory.events" : "memory.oom_control"));
  }
  return kills;
}

std::optional<bool> oom_killed_between(const OomKills& before, const OomKills& after) {
  if (before.in_cgroup && after.in_cgroup > before.in_cgroup) return true;
  if (before.on_machine) return after.on_machine == before.on_machine ? std::optional{false} : std::nullopt;
  return before.in_cgroup ? std::optional{false} : std::nullopt;
}

OomCounter::OomCounter(Time now) : older_{count_oom_kills(::getpid())}, newer_{older_}, counted_{now} {}

void OomCounter::note_progress(std::optional<Time> last_progress, Time now) {
  if (last_progress <= counted_ + Seconds{30}) return;
  older_ = std::exchange(newer_, count_oom_kills(::getpid()));
  counted_ = now;
}

std::optional<bool> OomCounter::killed() const { return oom_killed_between(older_, count_oom_kills(::getpid())); }

}  // namespace trainsitter

#include "judge/hang/wait_cycle.hpp"

#include <deque>
#include <set>

#include "base/contains.hpp"
#include "base/error.hpp"

namespace trainsitter {
namespace {

struct Waiter {
  const ProcessSnapshot* process;
  const ThreadSnapshot* thread;
  bool is_stuck = false;
  std::vector<std::size_t> wakers;  // Those that could end its wait.

  bool is_main() const { return thread->id == process->pid; }
};

const ThreadSnapshot* same_thread_in(const TreeSnapshot& tree, const Waiter& waiter) {
  const auto process = std::ranges::find(tree.processes, waiter.process->pid, &ProcessSnapshot::pid);
  if (process == tree.processes.end()) return nullptr;
  const auto thread = std::ranges::find(process->threads, waiter.thread->id, &ThreadSnapshot::id);
  return thread == process->threads.end() ? nullptr : &*thread;
}

class WaitGraph {
 public:
  WaitGraph(const TreeSnapshot& before, const TreeSnapshot& now, Time stall_began, const TreeSnapshot& first_look)
      : stall_began_{stall_began}, first_look_{first_look} {
    for (const ProcessSnapshot& process : now.processes) {
      for (const ChannelEnd& end : process.channels) holders_[{end.channel, end.writes}].insert(process.pid);
      for (const ThreadSnapshot& thread : process.threads) {
        threads_of_[process.pid].push_back(waiters_.size());
        waiters_.push_back({&process, &thread});
      }
    }
    for (Waiter& waiter : waiters_) {
      const ThreadSnapshot* const earlier = same_thread_in(before, waiter);
      waiter.is_stuck = waiter.thread->wait >= Wait::read && earlier != nullptr &&
                        earlier->sleeps == waiter.thread->sleeps && find_wakers(waiter);
    }
    while (std::ranges::count_if(waiters_, [&](Waiter& waiter) { return frees(waiter); }) > 0) {
    }
  }

  // The nearest wait on a pipe that a stuck trainer depends on.
  std::string describe() const {
    std::deque<const Waiter*> queue;
    std::set<const Waiter*> seen;
    for (const Waiter& waiter : waiters_) {
      if (waiter.is_stuck && waiter.process->is_trainer && waiter.is_main()) queue.push_back(&waiter);
    }
    for (; !queue.empty(); queue.pop_front()) {
      const Waiter& waiter = *queue.front();
      if (!seen.insert(&waiter).second) continue;
      if (const Wait wait = waiter.thread->wait; wait == Wait::read || wait == Wait::write) {
        return fmt::format("pid {} waits to {} one of the job's own pipes, and all that could {} it wait too",
                           waiter.process->pid, wait == Wait::read ? "read from" : "write to",
                           wait == Wait::read ? "write to" : "read");
      }
      for (const std::size_t waker : waiter.wakers) queue.push_back(&waiters_[waker]);
    }
    return "";
  }

 private:
  bool frees(Waiter& waiter) const {
    if (!waiter.is_stuck) return false;
    waiter.is_stuck = std::ranges::all_of(waiter.wakers, [&](std::size_t at) { return waiters_[at].is_stuck; });
    return !waiter.is_stuck;
  }

  // Any thread that is not stuck may be about to write what another waits for. But one that is to empty a pipe has read
  // before, and has stopped reading for now, unlike a monitor or a logger.
  bool may_serve(const Waiter& other, const Waiter& waiter) const {
    const Wait wait = waiter.thread->wait;
    const std::vector<Frame>& stack = waiter.process->stack;
    const bool waits_in_python =
        wait != Wait::lock || !waiter.is_main() || (!stack.empty() && stack[0].file.ends_with("/threading.py"));
    if (other.thread->is_of_runtime && waits_in_python) return false;
    if (other.is_main() || other.thread->started > stall_began_) return true;
    if (wait != Wait::write) return wait != Wait::child;
    const ThreadSnapshot* const at_first = same_thread_in(first_look_, other);
    const std::uint64_t read = other.thread->used.read_bytes;
    return read > 0 && (at_first == nullptr || at_first->used.read_bytes == read);
  }

  // Returns false if something outside the job could end the wait.
  bool find_wakers(Waiter& waiter) const {
    const ThreadSnapshot& thread = *waiter.thread;
    std::set<int> pids;
    if (thread.wait == Wait::lock) pids.insert(waiter.process->pid);
    for (const Waiter& other : waiters_) {
      const int pid = other.process->pid;
      if (thread.wait == Wait::shared_lock && !other.process->launches_ranks) pids.insert(pid);
      if (thread.wait == Wait::child && other.process->parent == waiter.process->pid &&
          thread.awaited_child.value_or(pid) == pid)
        pids.insert(pid);
    }
    for (const std::uint64_t channel : thread.channels) {
      const auto holders = holders_.find({channel, thread.wait == Wait::read});
      if (holders == holders_.end()) return false;
      pids.insert(holders->second.begin(), holders->second.end());
    }
    for (const int pid : pids) {
      std::ranges::copy_if(threads_of_.at(pid), std::back_inserter(waiter.wakers),
                           [&](std::size_t at) { return may_serve(waiters_[at], waiter); });
    }
    return !pids.empty();
  }

  Time stall_began_;
  const TreeSnapshot& first_look_;
  std::vector<Waiter> waiters_;
  std::map<int, std::vector<std::size_t>> threads_of_;
  std::map<std::pair<std::uint64_t, bool>, std::set<int>> holders_;  // By channel, and whether they write.
};

}  // namespace

std::string find_wait_cycle(const TreeSnapshot& before, const TreeSnapshot& now, Time stall_began,
                            const TreeSnapshot& first_look) {
  const bool any_waits = std::ranges::any_of(now.processes, [](const ProcessSnapshot& process) {
    return process.is_trainer && process.threads[0].wait >= Wait::read;
  });
  return any_waits ? WaitGraph{before, now, stall_began, first_look}.describe() : "";
}

}  // namespace trainsitter

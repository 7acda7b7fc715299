#include "judge/hang/proofs.hpp"

#include <csignal>
#include <set>

#include "base/contains.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace trainsitter {
namespace {

// Batches that were fetched ahead last for some steps after a death.
constexpr Seconds delay_of_a_stall{30};

bool is_inside(const ProcessSnapshot& process, std::string_view file,
               std::initializer_list<std::string_view> functions) {
  return std::ranges::any_of(process.stack, [&](const Frame& frame) {
    return frame.file.ends_with(file) && is_one_of(frame.function, functions);
  });
}

bool waits_for_workers(const ProcessSnapshot& process) {
  return is_inside(process, "multiprocessing/queues.py", {"get"}) ||
         is_inside(process, "data/dataloader.py", {"_try_get_data"});
}

// Its launcher has not started it again.
bool is_missing_rank(const EndedProcess& ended, const TreeSnapshot& tree, Time stall_began) {
  return ended.rank && ended.ended > stall_began - delay_of_a_stall &&
         !contains(tree.processes, ended.rank, &ProcessSnapshot::rank);
}

// A job may end its own helpers, and most exits are never seen, so only a crash that is known counts.
bool is_awaited_worker(const EndedProcess& ended, const TreeSnapshot& tree, Time stall_began) {
  const auto trainer = std::ranges::find(tree.processes, ended.parent, &ProcessSnapshot::pid);
  const bool has_crashed = contains(std::array{SIGKILL, SIGSEGV, SIGBUS, SIGABRT}, ended.exit_status.value_or(0) - 128);
  return has_crashed && ended.ended > stall_began - delay_of_a_stall && trainer != tree.processes.end() &&
         trainer->is_trainer && waits_for_workers(*trainer) && is_one_of(ended.name, {trainer->name, "pt_data_worker"});
}

// Without a stated size, the ranks here are all of them if no connection of theirs leads out of the job.
bool talks_only_to_itself(const TreeSnapshot& tree) {
  std::set<std::pair<int, int>> ends;
  for (const ProcessSnapshot& process : tree.processes) {
    for (const TcpConnection& one : process.connections) ends.emplace(one.local_port, one.remote_port);
  }
  return std::ranges::all_of(
      ends, [&](const auto& end) { return end.second == 0 || ends.contains({end.second, end.first}); });
}

}  // namespace

bool is_in_collective(const ProcessSnapshot& process, bool is_busy, Time stall_began) {
  // A thread that was started for this pause may be about to take part.
  if (std::ranges::any_of(process.threads, [&](const ThreadSnapshot& one) {
        return one.started > stall_began && !one.is_of_runtime && one.wait == Wait::other;
      }))
    return false;
  // With NCCL the thread runs ahead, and waits wherever it next needs a result.
  if (process.gpu_work == GpuWork::spinning) return true;
  if (process.stack.empty()) return false;
  const Frame& frame = process.stack[0];
  if (frame.file.ends_with("torch/distributed/distributed_c10d.py"))
    return !contains_any(frame.function, {"_group", "store"});
  if (is_busy) return false;
  // DistributedDataParallel reduces within backward, and broadcasts before forward.
  return frame.file.ends_with("torch/nn/parallel/distributed.py") ||
         (frame.file.contains("torch/autograd/") && frame.function.contains("backward"));
}

std::string find_loss(const TreeSnapshot& tree, Time stall_began) {
  for (const ProcessSnapshot& process : tree.processes) {
    const auto lost = std::ranges::find(process.gpus, GpuState::lost, &Gpu::state);
    if (process.is_trainer && lost != process.gpus.end()) return lost->label() + " is lost";
  }
  const bool has_ranks = std::ranges::any_of(tree.processes, [](const auto& one) { return one.rank.has_value(); });
  for (const EndedProcess& ended : tree.ended) {
    if (has_ranks && ended.exit_status.value_or(0) != 0 && is_missing_rank(ended, tree, stall_began))
      return fmt::format("rank {} has died, with exit status {}", *ended.rank, *ended.exit_status);
    if (is_awaited_worker(ended, tree, stall_began))
      return fmt::format("pid {} waits for its workers, and worker {} has died", ended.parent, ended.pid);
  }
  return "";
}

RankCount count_ranks(const TreeSnapshot& tree, const std::set<int>& busy, Time stall_began) {
  RankCount ranks;
  for (const ProcessSnapshot& process : tree.processes) {
    if (!process.rank) continue;
    ++ranks.alive;
    ranks.in_collectives += is_in_collective(process, busy.contains(process.pid), stall_began) ? 1 : 0;
    ranks.world_size = std::max(ranks.world_size, process.world_size);
  }
  std::set<int> missing;
  for (const EndedProcess& ended : tree.ended) {
    if (is_missing_rank(ended, tree, stall_began)) missing.insert(*ended.rank);
  }
  ranks.ended = static_cast<int>(missing.size());
  if (!ranks.world_size && ranks.alive > 0 && talks_only_to_itself(tree)) ranks.world_size = ranks.alive + ranks.ended;
  return ranks;
}

std::string find_endless_collective(const RankCount& ranks) {
  const int known = ranks.alive + ranks.ended;
  if (ranks.alive == 0 || ranks.in_collectives < ranks.alive || ranks.world_size < 2 || known < ranks.world_size)
    return "";
  return ranks.ended > 0 ? fmt::format("{} ended, and the rest wait in collectives", counted(ranks.ended, "rank"))
                         : fmt::format("all {} ranks wait in collectives, and nothing moves between them", known);
}

}  // namespace trainsitter

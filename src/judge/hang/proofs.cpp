#include "judge/hang/proofs.hpp"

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

bool is_in_collective(const ProcessSnapshot& process) {
  // With NCCL the thread runs ahead, and waits wherever it next needs a result.
  if (process.gpu_work == GpuWork::spinning) return true;
  if (process.stack.empty()) return false;
  const Frame& frame = process.stack[0];
  if (frame.file.ends_with("torch/distributed/distributed_c10d.py"))
    return !contains_any(frame.function, {"_group", "store"});
  // DistributedDataParallel reduces within backward, and broadcasts before forward.
  return frame.file.ends_with("torch/nn/parallel/distributed.py") ||
         (frame.file.contains("torch/autograd/") && frame.function.contains("backward"));
}

bool waits_for_workers(const ProcessSnapshot& process) {
  return is_inside(process, "multiprocessing/queues.py", {"get"}) ||
         is_inside(process, "multiprocessing/pool.py", {"wait", "next"}) ||
         is_inside(process, "data/dataloader.py", {"_try_get_data"});
}

bool waits_for_input(const ProcessSnapshot& process) {
  return is_inside(process, "multiprocessing/queues.py", {"get"}) ||
         is_inside(process, "multiprocessing/resource_tracker.py", {"main"});
}

// Its launcher has not started it again.
bool is_missing_rank(const EndedProcess& ended, const TreeSnapshot& tree, Time stall_began) {
  return ended.rank && ended.ended > stall_began - delay_of_a_stall &&
         !contains(tree.processes, ended.rank, &ProcessSnapshot::rank);
}

bool is_awaited_worker(const EndedProcess& ended, const TreeSnapshot& tree, Time stall_began) {
  const auto trainer = std::ranges::find(tree.processes, ended.parent, &ProcessSnapshot::pid);
  if (ended.ended < stall_began - delay_of_a_stall || trainer == tree.processes.end() || !trainer->is_trainer ||
      !waits_for_workers(*trainer) || !is_one_of(ended.name, {trainer->name, "pt_data_worker"}))
    return false;
  // It may be waiting for threads that it has started for the purpose.
  if (std::ranges::any_of(trainer->threads, [&](const ThreadSnapshot& one) { return one.started > stall_began; }))
    return false;
  bool any_waits = false;
  for (const ProcessSnapshot& other : tree.processes) {
    if (other.parent != ended.parent || !is_one_of(other.name, {trainer->name, "pt_data_worker"})) continue;
    if (!waits_for_input(other)) return false;
    any_waits |= other.name == ended.name && is_inside(other, "multiprocessing/queues.py", {"get"});
  }
  // A pool replaces a worker that was killed, and never learns that its task is lost.
  return ended.exit_status ? *ended.exit_status != 0 : any_waits;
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

RankCount count_ranks(const TreeSnapshot& tree, Time stall_began) {
  RankCount ranks;
  for (const ProcessSnapshot& process : tree.processes) {
    if (!process.rank) continue;
    ++ranks.alive;
    ranks.in_collectives += is_in_collective(process) ? 1 : 0;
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

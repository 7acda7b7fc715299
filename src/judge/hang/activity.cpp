#include "judge/hang/activity.hpp"

#include "base/contains.hpp"
#include "base/text.hpp"
#include "judge/hang/pause_names.hpp"
#include "judge/hang/proofs.hpp"
#include "judge/hang/wait_cycle.hpp"

namespace trainsitter {
namespace {

constexpr double busy_cores = 0.03;

// Polls of a store, or a line in a log now and then.
double chatter_per_second(const TreeSnapshot& tree) {
  return 256 * static_cast<double>(std::min<std::size_t>(tree.processes.size() + 1, 8));
}

std::size_t hash_of_place(const ProcessSnapshot& process) {
  std::string text = std::to_string(process.pid);
  for (const Frame& frame : process.stack) text += fmt::format(" {}:{}", frame.file, frame.line);
  return std::hash<std::string>{}(text);
}

bool any_thread_waits_for(const ProcessSnapshot& process, Wait wait) {
  return contains(process.threads, wait, &ThreadSnapshot::wait);
}

// Of a process that uses the CPU.
Activity activity_of_busy(const ProcessSnapshot& before, const ProcessSnapshot& now, Seconds elapsed,
                          const std::set<std::size_t>& places_left) {
  constexpr double faults_of_a_spin = 20;
  const bool allocates = static_cast<double>(now.page_faults - before.page_faults) > faults_of_a_spin * elapsed.count();
  const double main_cores = (now.threads[0].used.cpu_time - before.threads[0].used.cpu_time) / elapsed;
  const bool stays = !now.stack.empty() && now.stack == before.stack;
  // A GPU that waits for a peer stands in for a stack that cannot be had, and explains a busy thread of NCCL's.
  if (now.gpu_work == GpuWork::spinning && (stays || now.stack.empty()) && !allocates) return Activity::spinning;
  // On a GPU, backward runs in another thread, which spins as it waits while the first one sleeps.
  const bool is_in_backward = stays && now.stack[0].file.contains("torch/autograd/");
  if (now.gpu_work == GpuWork::unknown && is_in_backward && !allocates) return Activity::unseen;
  if (allocates || !stays || main_cores < busy_cores) return Activity::working;
  // Work between naps looks like a poll, and a loop can be found at its busiest line many times in a row.
  const bool naps =
      main_cores < 0.5 && static_cast<double>(now.threads[0].sleeps - before.threads[0].sleeps) > elapsed.count() / 2;
  return naps || places_left.contains(hash_of_place(now)) ? Activity::unseen : Activity::spinning;
}

// What it may be doing where no counter shows it.
Activity activity_out_of_sight(const ProcessSnapshot& before, const ProcessSnapshot& now, Seconds elapsed) {
  if (any_thread_waits_for(now, Wait::person) || now.gpu_work == GpuWork::computing ||
      (!now.stack.empty() && std::ranges::any_of(now.stack, [](const Frame& frame) {
        return frame.file.ends_with("/bdb.py") || frame.file.contains("pydevd");
      })))
    return Activity::working;
  const bool may_send = now.has_uncounted_socket &&
                        static_cast<double>(now.threads[0].sleeps - before.threads[0].sleeps) > elapsed.count();
  return may_send || any_thread_waits_for(now, Wait::storage) || now.gpu_work == GpuWork::unknown ? Activity::unseen
                                                                                                  : Activity::idle;
}

// A rank that waits for the others is no reason for patience, wherever it does so.
std::optional<StepPart> part_holding_up(const TreeSnapshot& tree, const std::set<int>& busy, Time stall_began) {
  std::optional<StepPart> slowest;
  for (const ProcessSnapshot& process : tree.processes) {
    if (!process.is_trainer) continue;
    if (!process.part && (process.awaits_peers || is_in_collective(process, busy.contains(process.pid), stall_began)))
      continue;
    if (!process.part) return std::nullopt;
    if (!slowest || process.part->longest > slowest->longest) slowest = process.part;
  }
  return slowest;
}

}  // namespace

bool ActivityTracker::moves_data(double bytes, const TreeSnapshot& now) {
  const TreeSnapshot& before = stall_->last_look;
  // What it prints may be written and read several times on its way, as through `tee`.
  const double printed = 4 * static_cast<double>(now.output_bytes - before.output_bytes);
  const double left =
      stall_->spare_bytes + chatter_per_second(now) * (now.time - before.time).count() + printed - bytes;
  stall_->spare_bytes = std::clamp(left, 0.0, 300 * chatter_per_second(now) + printed);
  return left < 0;
}

Activity ActivityTracker::activity_until(const TreeSnapshot& now, std::set<int>& busy) {
  const TreeSnapshot& before = stall_->last_look;
  const Seconds elapsed = now.time - before.time;
  auto excesses = background_.excess_between(before, now);
  Activity most = now.is_partial ? Activity::unseen : Activity::idle;
  double bytes = 0;
  for (const ProcessSnapshot& process : now.processes) {
    const auto& [of_threads, of_the_rest] = excesses[process.pid];
    // Compilers and other short-lived processes.
    if (of_the_rest.cpu_seconds > 3 * busy_cores * elapsed.count()) most = Activity::working;
    // torchrun talks to its own store ten times a second, whatever its ranks do.
    if (!process.launches_ranks) bytes += of_threads.bytes() + of_the_rest.bytes();
    const auto earlier = std::ranges::find(before.processes, process.pid, &ProcessSnapshot::pid);
    if (earlier == before.processes.end()) continue;
    most = std::max(most, activity_out_of_sight(*earlier, process, elapsed));
    if (of_threads.cpu_seconds >= busy_cores * elapsed.count()) {
      busy.insert(process.pid);
      most = std::max(most, activity_of_busy(*earlier, process, elapsed, stall_->places_left));
    }
    constexpr std::size_t most_places = 4096;
    if (!earlier->stack.empty() && !process.stack.empty() && earlier->stack != process.stack &&
        stall_->places_left.size() < most_places)
      stall_->places_left.insert(hash_of_place(*earlier));
  }
  return moves_data(bytes, now) ? Activity::working : most;
}

void ActivityTracker::observe(TreeSnapshot snapshot, Time last_progress) {
  if (!snapshot.is_close) return background_.learn(std::move(snapshot), last_progress);
  if (!stall_ || stall_->began != last_progress) {
    background_.begin_stall(snapshot, last_progress);
    stall_ = Stall{last_progress, snapshot, snapshot, 60 * chatter_per_second(snapshot)};
    return;
  }
  std::set<int> busy;
  const Activity activity = activity_until(snapshot, busy);
  const TreeSnapshot before = std::exchange(stall_->last_look, std::move(snapshot));
  const TreeSnapshot& now = stall_->last_look;
  Quiet& quiet = stall_->quiet;
  if (activity == Activity::working) {
    quiet = {};
    return;
  }
  quiet.kind = quiet.kind == Activity::working ? activity : std::max(quiet.kind, activity);
  quiet.length += now.time - before.time;
  for (const ProcessSnapshot& process : now.processes) {
    if (quiet.pause.empty()) quiet.pause = pause_named_in(process.stack);
  }
  quiet.gpus_wait = std::ranges::any_of(now.processes, [](const ProcessSnapshot& process) {
    return process.gpu_work == GpuWork::spinning && !contains(process.gpus, GpuState::lost, &Gpu::state);
  });
  const auto earlier_part = std::exchange(quiet.part, part_holding_up(now, busy, last_progress));
  if (quiet.part && earlier_part) quiet.part->stayed = earlier_part->stayed + (now.time - before.time);
  quiet.ranks = count_ranks(now, busy, last_progress);
  // A collective may be under way where we cannot see it.
  if (activity == Activity::unseen) quiet.ranks.in_collectives = 0;
  quiet.proof = find_loss(now, last_progress);
  if (quiet.proof.empty() && !now.is_partial)
    quiet.proof = find_wait_cycle(before, now, last_progress, stall_->first_look);
}

Quiet combine(const Quiet& one, const Quiet& other) {
  const auto part = [&]() -> std::optional<StepPart> {
    const auto only_waits = [](const Quiet& quiet) {
      return quiet.ranks.alive == 0 || (!quiet.part && quiet.ranks.in_collectives == quiet.ranks.alive);
    };
    if (only_waits(one) || only_waits(other)) return only_waits(one) ? other.part : one.part;
    if (!one.part || !other.part) return std::nullopt;
    StepPart slower = one.part->longest > other.part->longest ? *one.part : *other.part;
    slower.stayed = std::min(one.part->stayed, other.part->stayed);
    return slower;
  };
  return {.length = std::min(one.length, other.length),
          .kind = std::max(one.kind, other.kind),
          .pause = one.pause.empty() ? other.pause : one.pause,
          .proof = one.proof.empty() ? other.proof : one.proof,
          .gpus_wait = one.gpus_wait || other.gpus_wait,
          .ranks = {one.ranks.alive + other.ranks.alive, one.ranks.in_collectives + other.ranks.in_collectives,
                    one.ranks.ended + other.ranks.ended, std::max(one.ranks.world_size, other.ranks.world_size)},
          .part = part()};
}

}  // namespace trainsitter

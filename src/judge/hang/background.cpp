#include "judge/hang/background.hpp"

#include "base/contains.hpp"

namespace trainsitter {
namespace {

using Amount = BackgroundWork::Amount;

constexpr std::array parts{&Amount::cpu_seconds, &Amount::read_bytes, &Amount::written_bytes, &Amount::socket_bytes};
constexpr Amount lightest_work_per_second{0.15, 256e3, 32e3, 16e3};
// Heartbeats come in bursts, so unused allowance is kept for this long.
constexpr double seconds_of_credit = 300;
constexpr Seconds short_life{10};

void add(Amount& sum, const ResourceUse& use, double sign) {
  sum.cpu_seconds += sign * use.cpu_time.count();
  sum.read_bytes += sign * static_cast<double>(use.read_bytes);
  sum.written_bytes += sign * static_cast<double>(use.written_bytes);
}

Amount times(Amount amount, double factor) {
  for (const auto part : parts) amount.*part = std::max(0.0, amount.*part * factor);
  return amount;
}

bool is_light(const Amount& per_second) {
  return std::ranges::all_of(parts, [&](auto part) { return per_second.*part <= lightest_work_per_second.*part; });
}

const ProcessSnapshot* process_in(const TreeSnapshot& tree, int pid) {
  const auto found = std::ranges::find(tree.processes, pid, &ProcessSnapshot::pid);
  return found == tree.processes.end() ? nullptr : &*found;
}

// What is young at `time` is counted with its parent's ended children, which it may soon be one of.
void add_tree(std::map<std::pair<int, int>, Amount>& sums, const TreeSnapshot& tree, Time time, double sign) {
  const auto is_young = [&](const ThreadSnapshot& thread) { return time - thread.started < short_life; };
  for (const ProcessSnapshot& process : tree.processes) {
    const ProcessSnapshot* owner = &process;
    // Bounded, since pids that were used again could make a ring.
    for (int level = 0; level < 16 && is_young(owner->threads[0]) && process_in(tree, owner->parent) != nullptr;
         ++level)
      owner = process_in(tree, owner->parent);
    add(sums[{owner->pid, 0}], process.used_by_ended, sign);
    for (const ThreadSnapshot& thread : process.threads) {
      // It writes dumps during a stall because we ask it to.
      if (!thread.is_probes) add(sums[{owner->pid, is_young(thread) ? 0 : thread.id}], thread.used, sign);
    }
  }
}

std::optional<Time> start_of(const TreeSnapshot& tree, std::pair<int, int> key) {
  const ProcessSnapshot* const process = process_in(tree, key.first);
  if (process == nullptr) return std::nullopt;
  const auto thread = std::ranges::find(process->threads, key.second > 0 ? key.second : key.first, &ThreadSnapshot::id);
  return thread == process->threads.end() ? std::nullopt : std::optional{thread->started};
}

bool does_the_training(const TreeSnapshot& tree, std::pair<int, int> key) {
  const ProcessSnapshot& process = *process_in(tree, key.first);
  return process.is_loader_worker || (process.is_trainer && key.second == key.first);
}

}  // namespace

std::map<BackgroundWork::Key, Amount> BackgroundWork::use_between(const TreeSnapshot& before, const TreeSnapshot& now) {
  std::map<Key, Amount> sums;
  add_tree(sums, now, now.time, 1);
  add_tree(sums, before, now.time, -1);
  std::map<std::uint64_t, std::uint64_t> bytes_before;
  for (const ProcessSnapshot& process : before.processes) {
    for (const TcpConnection& connection : process.connections) bytes_before[connection.id] = connection.bytes;
  }
  for (const ProcessSnapshot& process : now.processes) {
    for (const TcpConnection& connection : process.connections) {
      // A connection that forks share is counted once.
      const std::uint64_t earlier = std::exchange(bytes_before[connection.id], connection.bytes);
      sums[{process.pid, -1 - connection.remote_port}].socket_bytes +=
          static_cast<double>(connection.bytes) - static_cast<double>(earlier);
    }
  }
  return sums;
}

void BackgroundWork::confirm(Time last_progress) {
  if (unconfirmed_ && unconfirmed_->time <= last_progress) earlier_ = std::exchange(latest_, std::move(unconfirmed_));
  unconfirmed_.reset();
}

void BackgroundWork::learn(TreeSnapshot snapshot, Time last_progress) {
  confirm(last_progress);
  unconfirmed_ = std::move(snapshot);
}

void BackgroundWork::begin_stall(const TreeSnapshot& first_look, Time last_progress) {
  confirm(last_progress);
  allowances_.clear();
  // The best stretch to learn from lies wholly before the stall. Something younger has only one that reaches into it.
  const auto learn_from = [&](const TreeSnapshot& before, const TreeSnapshot& after) {
    for (const auto& [key, amount] : use_between(before, after)) {
      const auto started = start_of(first_look, key);
      if (!started || *started >= std::min(last_progress, after.time - short_life) || allowances_.contains(key))
        continue;
      const Amount rate = times(amount, 1 / (after.time - std::max(before.time, *started)).count());
      const bool is_background = is_light(rate) && !does_the_training(first_look, key);
      allowances_[key] = is_background ? Allowance{times(rate, 2), times(rate, 120)} : Allowance{};
    }
  };
  if (earlier_) learn_from(*earlier_, *latest_);
  learn_from(latest_.value_or(TreeSnapshot{}), first_look);
}

std::map<int, BackgroundWork::Excess> BackgroundWork::excess_between(const TreeSnapshot& before,
                                                                     const TreeSnapshot& now) {
  const double elapsed = (now.time - before.time).count();
  std::map<int, Excess> excesses;
  for (const auto& [key, used] : use_between(before, now)) {
    const auto found = allowances_.find(key);
    Allowance none;
    Allowance& allowance = found != allowances_.end() ? found->second : none;
    Amount& excess = key.second > 0 ? excesses[key.first].of_threads : excesses[key.first].of_the_rest;
    for (const auto part : parts) {
      const double rate = allowance.per_second.*part;
      const double left = allowance.credit.*part + rate * elapsed - std::max(0.0, used.*part);
      allowance.credit.*part = std::clamp(left, 0.0, rate * seconds_of_credit);
      excess.*part += std::max(0.0, -left);
    }
  }
  return excesses;
}

}  // namespace trainsitter

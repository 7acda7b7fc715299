#include "host/job_roles.hpp"

#include <numeric>

#include "base/text.hpp"
#include "host/launchers.hpp"
#include "host/spawned_ranks.hpp"
#include "host/waits.hpp"

namespace trainsitter {
namespace {

constexpr std::string_view worker_name = "pt_data_worker";

}  // namespace

std::optional<double> JobRoles::Tally::share(std::initializer_list<Doing> kinds) const {
  const double all = std::accumulate(seen.begin(), seen.end(), 0.0);
  double some = 0;
  for (const Doing kind : kinds) some += seen[static_cast<std::size_t>(kind)];
  return all > 0 ? std::optional{some / all} : std::nullopt;
}

void JobRoles::meet(const ProcessTree& tree) {
  std::erase_if(processes_, [&](const auto& entry) {
    const auto member = tree.members().find(entry.first);
    // A new name may mean a new program, with new variables.
    return member == tree.members().end() || member->second.status.id != entry.second.id ||
           member->second.status.name != entry.second.name;
  });
  for (const auto& [pid, member] : tree.members()) {
    if (!processes_.contains(pid))
      processes_.emplace(pid, Process{member.status.id, member.status.name, PolledFile{proc_path(pid, "wchan")},
                                      rank_of_process(member.status)});
  }
}

// Under Lightning, rank 0 starts the others, and had no rank when it was started itself.
void JobRoles::find_unmarked_rank(const ProcessTree& tree) {
  if (std::ranges::any_of(processes_, [](const auto& entry) { return entry.second.rank == 0; })) return;
  for (const auto& [pid, process] : processes_) {
    const auto parent = processes_.find(tree.members().at(pid).status.parent);
    if (process.rank == 1 && parent != processes_.end() && !parent->second.rank && parent->second.name == process.name)
      parent->second.rank = 0;
  }
}

// They can be told only once they have joined their group, which gives them new threads.
void JobRoles::find_spawned_ranks(const ProcessTree& tree) {
  int threads = 0;
  for (const auto& [pid, member] : tree.members()) threads += member.status.threads;
  if (std::exchange(threads_, threads) == threads) return;
  if (std::ranges::any_of(processes_, [](const auto& entry) { return entry.second.rank.has_value(); })) return;
  for (const auto& [pid, rank] : spawned_ranks(tree)) processes_.at(pid).rank = rank;
}

void JobRoles::assign_roles(const ProcessTree& tree) {
  const auto status_of = [&](pid_t pid) -> const ProcessStatus& { return tree.members().at(pid).status; };
  const bool workers_are_named =
      std::ranges::any_of(processes_, [](const auto& entry) { return entry.second.name == worker_name; });
  for (auto& [pid, process] : processes_) {
    const ProcessStatus& status = status_of(pid);
    // Before PyTorch 2.3, a worker is only a fork of a process that has threads and has worked itself.
    const bool seems_one = !workers_are_named && status.is_bare_fork && processes_.contains(status.parent) &&
                           status_of(status.parent).threads > 1 && status_of(status.parent).own_cpu_time > Seconds{1};
    process.role = process.name == worker_name || seems_one ? Role::worker : Role::other;
  }
  // Of the processes with one rank, or with none, the trainer is the one that has worked most.
  std::map<std::optional<int>, pid_t> hardest;
  for (const auto& [pid, process] : processes_) {
    if (process.role == Role::worker) continue;
    pid_t& best = hardest.try_emplace(process.rank, pid).first->second;
    if (status_of(pid).own_cpu_time > status_of(best).own_cpu_time) best = pid;
  }
  if (hardest.size() > 1) hardest.erase(std::nullopt);
  chief_ = hardest.empty() ? 0 : hardest.begin()->second;
  for (const auto& [rank, pid] : hardest) processes_.at(pid).role = Role::trainer;
  for (auto& [pid, process] : processes_) {
    if (process.role != Role::worker) continue;
    const auto parent = processes_.find(status_of(pid).parent);
    // A fork server stands between, and does no work of its own.
    if (parent != processes_.end() && parent->second.role == Role::other &&
        status_of(parent->first).own_cpu_time > Seconds{1})
      parent->second.role = Role::trainer;
    const bool is_child = parent != processes_.end() && parent->second.role == Role::trainer;
    process.trainer = is_child ? parent->first : (hardest.contains(process.rank) ? hardest[process.rank] : chief_);
  }
}

JobRoles::Doing JobRoles::doing_of(Process& process, char state) {
  if (state == 'R') return Doing::running;
  if (state == 'D') return Doing::on_disk;
  const std::string_view channel = process.channel.read();
  if (is_storage_wait(channel)) return Doing::on_disk;
  if (contains_any(channel, {"nanosleep", "do_select", "sk_wait", "wait_woken"})) return Doing::own_wait;
  return contains_any(channel, {"poll", "pipe_"}) ? Doing::polling : Doing::on_lock;
}

void JobRoles::glance(const ProcessTree& tree) {
  meet(tree);
  find_unmarked_rank(tree);
  find_spawned_ranks(tree);
  assign_roles(tree);
  int workers = 0;
  for (auto& [pid, process] : processes_) {
    if (process.role == Role::other) continue;
    const Doing doing = doing_of(process, tree.members().at(pid).status.state);
    if (process.role == Role::worker) {
      ++workers;
      ++workers_[doing];
      if (const auto trainer = processes_.find(process.trainer); trainer != processes_.end())
        ++trainer->second.workers[doing];
      continue;
    }
    ++trainers_[doing];
    ++process.own[doing];
    if (doing == Doing::running) continue;
    for (double& seen : process.sleeps.seen) seen *= 0.9;
    ++process.sleeps[doing];
  }
  most_workers_ = std::max(most_workers_, workers);
}

void JobRoles::take(Moment& moment, const ThreadTimes::Use& use) {
  using enum Doing;
  int trainers = 0;
  double active_sum = 0;
  for (auto& [pid, process] : processes_) {
    const Tally own = std::exchange(process.own, {});
    const Tally workers = std::exchange(process.workers, {});
    if (process.role != Role::trainer) continue;
    const auto counted = use.main_thread_active.find(pid);
    const double active =
        counted != use.main_thread_active.end() ? counted->second / moment.duration : own.share({running}).value_or(0);
    ++trainers;
    active_sum += active;
    // While its own workers are busy, it is them that it waits for.
    if (process.rank) {
      moment.rank_waits[*process.rank] = (1 - active) * process.sleeps.share({polling, on_lock}).value_or(0) *
                                         workers.share({polling, on_lock}).value_or(1);
    }
  }

  const Tally of_trainers = std::exchange(trainers_, {});
  const Tally of_workers = std::exchange(workers_, {});
  moment[Gauge::loader_workers] = std::exchange(most_workers_, 0);
  moment[Gauge::loader_busy_share] = of_workers.share({running, on_disk, own_wait});
  moment[Gauge::loader_running_share] = of_workers.share({running});
  if (trainers == 0) return;
  moment[Gauge::trainers] = trainers;
  moment[Gauge::trainer_active_share] = active_sum / trainers;
  moment[Gauge::trainer_poll_share] = of_trainers.share({polling});
  moment[Gauge::disk_wait_share] = std::max(of_trainers.share({on_disk}), of_workers.share({on_disk}));
}

ProcessRoles JobRoles::roles() const {
  ProcessRoles roles;
  for (const auto& [pid, process] : processes_) {
    if (process.role == Role::trainer) roles.trainers[pid] = process.rank;
    if (process.role == Role::worker) roles.loader_workers.insert(pid);
  }
  return roles;
}

std::map<int, pid_t> JobRoles::ranks() const {
  std::map<int, pid_t> ranks;
  for (const auto& [pid, process] : processes_) {
    if (process.role == Role::trainer && process.rank) ranks[*process.rank] = pid;
  }
  return ranks;
}

}  // namespace trainsitter

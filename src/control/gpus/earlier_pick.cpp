#include "control/gpus/earlier_pick.hpp"

#include "base/contains.hpp"
#include "base/text.hpp"
#include "host/environment.hpp"
#include "host/machine.hpp"
#include "host/process.hpp"

namespace trainsitter {
namespace {

std::string machine_tag() { return fmt::format("{:06x}", std::hash<std::string>{}(pid_space()) & 0xffffff); }

std::vector<std::string> words_in(std::string_view commas) {
  const auto words = split(commas, ',');
  return commas.empty() ? std::vector<std::string>{} : std::vector<std::string>{words.begin(), words.end()};
}

// The nearest first.
std::vector<pid_t> own_ancestors() {
  std::vector<pid_t> ancestors;
  for (auto status = process_status(::getppid()); status; status = process_status(status->parent))
    ancestors.push_back(status->id.pid);
  return ancestors;
}

bool is_shell(pid_t pid) {
  const std::string program = link_target(proc_path(pid, "exe")).filename();
  return is_one_of(program, {"bash", "zsh", "dash", "sh", "ksh", "ksh93", "mksh", "busybox", "fish"});
}

}  // namespace

std::optional<EarlierPick> EarlierPick::from_environment() {
  const std::string text = own_variable(picked_variable).value_or("");
  const auto parts = split(text, ':');
  if (parts.size() != 4 || parts[0] != machine_tag()) return std::nullopt;
  return EarlierPick{words_in(parts[1]), std::string{parts[2]}, words_in(parts[3])};
}

std::string EarlierPick::encoded() const {
  return fmt::format("{}:{}:{}:{}", machine_tag(), join(leases, ","), chosen, join(among, ","));
}

// /proc shows the variables that a process began with, and not those that it has set since.
bool EarlierPick::was_made_in_this_shell() {
  return variable_of(::getppid(), picked_variable) != own_variable(picked_variable);
}

bool EarlierPick::has_a_job(const Lease& lease) {
  const std::vector<pid_t> ancestors = own_ancestors();
  const auto is_ancestor = [&](pid_t pid) { return contains(ancestors, pid); };
  return std::ranges::any_of(all_pids(), [&](pid_t pid) {
    const auto status = process_status(pid);
    if (!status || pid == ::getpid() || status->parent == ::getpid() || is_ancestor(pid) || status->has_ended())
      return false;
    constexpr Seconds clock_tick{0.02};
    if (wall_now() - age_of(status->id) < lease.made - clock_tick || owner_of(pid) != ::getuid()) return false;
    // A subshell, or a job that is between fork and exec, does not show its variables yet.
    if (status->is_bare_fork && is_ancestor(status->parent) && is_shell(pid)) return true;
    return variable_of(pid, picked_variable).value_or("").contains(lease.name);
  });
}

}  // namespace trainsitter

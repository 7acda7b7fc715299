#include "host/logout.hpp"

#include "base/text.hpp"
#include "host/environment.hpp"
#include "host/helper_process.hpp"

namespace trainsitter {
namespace {

// In logind's own order.
bool logind_kills(const LoginFacts& facts) {
  const std::vector<std::string_view> lines = split(facts.kill_settings, '\n');
  if (lines.size() < 3) return false;
  const std::string quoted = '"' + facts.user + '"';
  if (lines[2].contains(quoted) || (lines[2] == "as 0" && facts.user == "root")) return false;
  return lines[1] != "as 0" ? lines[1].contains(quoted) : lines[0] == "b true";
}

}  // namespace

std::optional<std::string> threat_of_logout(const LoginFacts& facts) {
  if (facts.control_groups.contains("/user@") && !facts.lingers)
    return "systemd ends your services when you log out, and this run with them; `loginctl enable-linger` prevents "
           "that";
  if (facts.control_groups.contains("/session-") && logind_kills(facts))
    return "logind is set to kill this run when you log out; run `loginctl enable-linger` once, and put "
           "`systemd-run --user --scope` before trainsitter";
  return std::nullopt;
}

std::optional<std::string> threat_to_detached_run() {
  if (own_variable("SLURM_JOB_ID")) return "Slurm ends this run when the allocation's own script or shell ends";
  if (::getpid() == 1)
    return "this is the container's first process, so the run ends when it returns; leave out --detach";
  LoginFacts facts{read_file("/proc/self/cgroup").value_or(""), user_name(::getuid())};
  facts.lingers = is_present("/var/lib/systemd/linger/" + facts.user);
  if (facts.control_groups.contains("/session-")) {
    const auto answer = run_helper(
        {.command = {"busctl", "get-property", "org.freedesktop.login1", "/org/freedesktop/login1",
                     "org.freedesktop.login1.Manager", "KillUserProcesses", "KillOnlyUsers", "KillExcludeUsers"}},
        "", Seconds{2});
    if (answer && answer->status == 0) facts.kill_settings = answer->output;
  }
  return threat_of_logout(facts);
}

}  // namespace trainsitter

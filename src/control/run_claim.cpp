#include "control/run_claim.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include "base/text.hpp"
#include "host/environment.hpp"

namespace trainsitter {

namespace {

Result<Fd> claim_name(const std::string& name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  Fd claim{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  if (!claim || ::bind(claim.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return fail_system("claim", "the run");
  return claim;
}

}  // namespace

Result<Fd> claim_process(const ProcessId& process) {
  return claim_name(fmt::format("trainsitter/process/{}/{}", process.pid, process.start_ticks));
}

Result<Fd> claim_node(const Path& folder) {
  return claim_name(fmt::format("trainsitter/node/{}/{:x}", ::getuid(), std::hash<std::string>{}(folder)));
}

Result<Fd> claim_run(const std::string& name, std::span<const std::string> command) {
  std::error_code ignored;
  std::string identity =
      fmt::format("{}\n{}\n{}", name, std::filesystem::current_path(ignored).native(), shell_command(command));
  // The tasks of one launch are meant to run side by side.
  for (const char* variable : {"RANK", "SLURM_JOB_ID", "SLURM_PROCID", "SLURM_ARRAY_TASK_ID", "OMPI_COMM_WORLD_RANK"}) {
    identity += fmt::format("\n{}", own_variable(variable).value_or(""));
  }
  return claim_name(fmt::format("trainsitter/run/{}/{:x}", ::getuid(), std::hash<std::string>{}(identity)));
}

}  // namespace trainsitter

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "control/node_task.hpp"
#include "host/environment.hpp"
#include "host/launchers.hpp"

namespace trainsitter {

CommandResult node_command(const Invocation& invocation) {
  const auto run = own_variable("TRAINSITTER_RUN_DIR");
  if (run && is_folder(*run)) {
    const auto status = run_node_task(invocation.arguments, {*run, own_node_name()});
    return status ? *status : status_of_failed_start(status.error());
  }
  print_remark(
      fmt::format("{} is not sampled, since {}", own_node_name(),
                  run ? "it cannot see " + *run + "; put the run folder on a shared file system"
                      : "this was not started below `trainsitter run`, or TRAINSITTER_RUN_DIR was not passed on"));
  return status_of_failed_start(become(invocation.arguments));
}

}  // namespace trainsitter

#include <thread>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/run_lookup.hpp"
#include "query/stored_run.hpp"
#include "store/run_requests.hpp"

namespace trainsitter {

CommandResult stop_command(const Invocation& invocation) {
  const auto folder = find_run(invocation.arguments, invocation.settings);
  if (!folder) return std::unexpected(folder.error());
  const auto before = state_of_run(*folder);
  if (!before) return std::unexpected(before.error());
  if (*before == RunState::lost)
    return fail("{} has lost its supervisor, so nothing is left to stop its job", folder->native());
  if (*before == RunState::requeued) {
    if (const auto asked = request_stop(*folder, false); !asked) return std::unexpected(asked.error());
    print_remark(
        fmt::format("{} is queued, and will not start again; scancel takes it out of the queue", folder->native()));
    return 0;
  }
  if (*before != RunState::running) {
    print_remark(fmt::format("{} has already {}", folder->native(), name_of(*before)));
    return 0;
  }

  const bool after_checkpoint = invocation.settings.after_checkpoint;
  if (after_checkpoint && !read_run_record(*folder).value_or(RunRecord{}).watches_checkpoints) {
    return fail("{} was started without --checkpoints, so it cannot tell when one is written", folder->native());
  }
  if (const auto asked = request_stop(*folder, after_checkpoint); !asked) return std::unexpected(asked.error());
  if (after_checkpoint) {
    print_remark(fmt::format("{} will stop after its next good checkpoint", folder->native()));
    return 0;
  }
  const Time deadline = steady_now() + Seconds{120};
  while (state_of_run(*folder).value_or(RunState::lost) == RunState::running) {
    if (steady_now() > deadline) {
      print_remark(fmt::format("{} has been asked to stop, and has not ended yet", folder->native()));
      return static_cast<int>(Status::warning);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds{100});
  }
  print_remark(fmt::format("{} has stopped", folder->native()));
  return 0;
}

}  // namespace trainsitter

#include <thread>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/run_lookup.hpp"
#include "model/json.hpp"
#include "query/stored_run.hpp"
#include "store/probe_files.hpp"
#include "store/run_requests.hpp"

namespace trainsitter {

CommandResult save_command(const Invocation& invocation) {
  const auto folder = find_run(invocation.arguments, invocation.settings);
  if (!folder) return std::unexpected(folder.error());
  const auto is_running = [&] { return state_of_run(*folder).value_or(RunState::lost) == RunState::running; };
  if (!is_running()) return fail("{} is not running", folder->native());
  if (!has_probe(*folder)) return fail("{} runs without the probe, so it cannot be asked to save", folder->native());
  const auto asked = request_save(*folder);
  if (!asked) return std::unexpected(asked.error());
  for (int round = 1;; ++round) {
    const bool was_running = is_running();
    if (const auto answer = read_save_answer(*folder); answer && answer->asked >= *asked - Seconds{0.001}) {
      if (answer->path.empty()) return fail("{} has not saved: {}", folder->native(), answer->refusal);
      print((invocation.settings.json ? to_text({{"path", answer->path}}) : answer->path) + "\n");
      return 0;
    }
    if (!was_running) return fail("{} ended before it had saved", folder->native());
    if (round == 50) print_remark("waiting for the save and its verification");
    std::this_thread::sleep_for(std::chrono::milliseconds{100});
  }
}

}  // namespace trainsitter

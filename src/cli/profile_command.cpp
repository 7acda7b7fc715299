#include <thread>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/run_lookup.hpp"
#include "query/stored_run.hpp"
#include "store/probe_files.hpp"

namespace trainsitter {
namespace {

Result<ProbeAnswer> await_answer(const Path& folder, const std::string& id) {
  std::optional<Time> first_answer;
  bool has_remarked = false;
  for (const Time asked = steady_now();; std::this_thread::sleep_for(std::chrono::milliseconds{100})) {
    const bool is_running = state_of_run(folder).value_or(RunState::lost) == RunState::running;
    const std::vector<ProbeAnswer> answers = probe_answers(folder, id);
    if (answers.empty() && !is_running) return fail("the run ended before those steps were taken");
    if (answers.empty() && profile_request_id(folder) != id)
      return fail("a later request for a profile has taken this one's place");
    const bool is_late = answers.empty() && steady_now() - asked > Seconds{5};
    if (is_late && !read_probe_status(folder) && read_run_record(folder).value_or(RunRecord{}).progress.loss_points > 1)
      return fail("the probe sees no PyTorch optimizer in this job, so it cannot be profiled");
    if (is_late && !std::exchange(has_remarked, true))
      print_remark(read_probe_status(folder) ? "waiting for the job's next steps"
                                             : "waiting for the job's first optimizer step");
    if (answers.empty()) continue;
    first_answer = first_answer.value_or(steady_now());
    // Ranks on other machines may not share the folder.
    if (std::ssize(answers) < answers[0].ranks && is_running && steady_now() - *first_answer < Seconds{20}) continue;
    const auto taken = std::ranges::find(answers, "", &ProbeAnswer::error);
    if (taken == answers.end()) return fail("the job took no profile: {}", answers[0].error);
    return *taken;
  }
}

}  // namespace

CommandResult profile_command(const Invocation& invocation) {
  const auto folder = find_run(invocation.arguments, invocation.settings);
  if (!folder) return std::unexpected(folder.error());
  const auto state = state_of_run(*folder);
  if (!state) return std::unexpected(state.error());
  if (*state != RunState::running)
    return fail("{} is not running; `trainsitter trace` reads the traces that it left", folder->native());
  if (!has_probe(*folder)) return fail("{} runs without the probe, so it cannot be profiled", folder->native());
  const auto id = request_profile(*folder, invocation.settings.profile);
  if (!id) return std::unexpected(id.error());
  const auto answer = await_answer(*folder, *id);
  if (!answer) return std::unexpected(answer.error());
  return trace_command({{*folder / traces_folder / answer->folder}, invocation.values, invocation.settings});
}

}  // namespace trainsitter

#include <thread>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/run_lookup.hpp"
#include "present/wait_report.hpp"
#include "query/run_waiter.hpp"

namespace trainsitter {
namespace {

constexpr int status_of_timeout = 124;  // As timeout(1) has it.

int status_of_end(const RunSummary& run) {
  if (run.state == RunState::lost) return static_cast<int>(Status::unknown);
  // A job whose loss is NaN may well exit with 0.
  if (run.state == RunState::failed && run.exit_status == 0) return static_cast<int>(Status::critical);
  return run.exit_status.value_or(run.state == RunState::finished ? 0 : 1);
}

auto badness_of(const AwaitedRun& run) {
  // In the order of RunState.
  constexpr int order[] = {0, 0, 3, 1, 2, 1};
  const RunSummary& summary = *run.verdict.run;
  const int status = summary.state == RunState::running ? 0 : status_of_end(summary);
  return std::tuple{status != 0, order[static_cast<std::size_t>(summary.state)], status, run.finding.has_value()};
}

// Returns what has come, and to which run.
std::pair<WaitEvent, const RunWaiter*> await(std::span<RunWaiter> waiters, std::optional<Seconds> timeout) {
  for (const Time began = steady_now(); true;) {
    const Time now = steady_now();
    bool have_all_ended = true;
    for (RunWaiter& waiter : waiters) {
      const auto event = waiter.poll(now);
      if (event && event != WaitEvent::end) return {*event, &waiter};
      have_all_ended &= event.has_value();
    }
    if (have_all_ended) return {WaitEvent::end, nullptr};
    if (timeout && now - began >= *timeout) return {WaitEvent::timeout, nullptr};
    std::this_thread::sleep_for(std::clamp(20 * (steady_now() - now), Seconds{0.1}, Seconds{0.8}));
  }
}

}  // namespace

CommandResult wait_command(const Invocation& invocation) {
  const Settings& settings = invocation.settings;
  const auto folders = find_runs(invocation.arguments, settings);
  if (!folders) return std::unexpected(folders.error());
  std::vector<RunWaiter> waiters;
  for (const Path& folder : *folders) waiters.emplace_back(folder, settings.until, steady_now());
  const auto [event, subject] = await(waiters, settings.timeout);

  std::vector<AwaitedRun> runs;
  for (const RunWaiter& waiter : waiters) {
    if (&waiter != subject) runs.push_back(waiter.run());
  }
  std::ranges::stable_sort(runs, std::greater{}, badness_of);
  if (subject != nullptr) runs.insert(runs.begin(), subject->run());
  const int statuses[] = {status_of_end(*runs[0].verdict.run), static_cast<int>(Status::warning),
                          static_cast<int>(Status::critical), 0, status_of_timeout};
  const bool lacks_checkpoint = settings.until == WaitEvent::checkpoint && event == WaitEvent::end;
  const int status = std::max(statuses[static_cast<std::size_t>(event)], lacks_checkpoint ? 1 : 0);
  print(settings.json ? wait_json(event, status, runs) : wait_text(event, runs, Style::for_descriptor(STDOUT_FILENO)));
  return status;
}

}  // namespace trainsitter

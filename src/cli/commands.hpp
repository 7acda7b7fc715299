#pragma once

#include <span>
#include <string_view>

#include "cli/options.hpp"
#include "scheduler/continuation.hpp"

namespace trainsitter {

// An error ends the program with status 3.
using CommandResult = Result<int>;

struct Command {
  std::string_view name;  // Two words for a command within a group.
  std::string_view summary;
  // As in the usage line: "PATH" is required, "[PATH]" optional, "PATH..." repeats, and "COMMAND..." takes the rest.
  std::string_view arguments;
  std::string_view options;  // Names, separated by spaces. "@judging" stands for all of that scope, and "[A_heading]"
                             // begins a group.
  std::string_view example;
  CommandResult (*run)(const Invocation&);
  bool reads_runs = false;  // Its paths may be names of runs, and with none it reads the latest.
};

std::span<const Command> all_commands();
std::string_view group_summary(std::string_view group);
std::vector<const Option*> options_of(const Command& command);
std::string heading_of(const Command& command, const Option& option);

inline constexpr const char* exit_status_help =
    "0 fine, 1 warning, 2 critical, 3 could not tell. `run` exits as its job did.";

CommandResult run_command(const Invocation& invocation);
CommandResult resume_command(const Invocation& invocation);
CommandResult logs_command(const Invocation& invocation);
CommandResult wait_command(const Invocation& invocation);
CommandResult compare_command(const Invocation& invocation);
CommandResult node_command(const Invocation& invocation);
CommandResult watch_command(const Invocation& invocation);
CommandResult check_command(const Invocation& invocation);
CommandResult why_command(const Invocation& invocation);
CommandResult trace_command(const Invocation& invocation);
CommandResult save_command(const Invocation& invocation);
CommandResult profile_command(const Invocation& invocation);
CommandResult top_command(const Invocation& invocation);
CommandResult report_command(const Invocation& invocation);
CommandResult ls_command(const Invocation& invocation);
CommandResult export_command(const Invocation& invocation);
CommandResult completions_command(const Invocation& invocation);
CommandResult man_command(const Invocation& invocation);
CommandResult stop_command(const Invocation& invocation);
CommandResult hold_command(const Invocation& invocation);
CommandResult alert_test_command(const Invocation& invocation);
CommandResult gpus_command(const Invocation& invocation);
CommandResult pick_command(const Invocation& invocation);
CommandResult bandwidth_command(const Invocation& invocation);
CommandResult doctor_command(const Invocation& invocation);
CommandResult ckpt_verify_command(const Invocation& invocation);
CommandResult ckpt_latest_command(const Invocation& invocation);
CommandResult ckpt_prune_command(const Invocation& invocation);

// For the commands that look after a job: refuses settings that depend on one that is missing.
Result<> require_consistent(const Settings& settings, bool finds_checkpoints);

// What `pick` prints when it fails, since `eval` of nothing succeeds.
inline constexpr std::string_view failing_shell_line = "false\n";

// For `pick` and `run`. Tells on stderr why there are too few.
Pick pick_and_explain(const Settings& settings, LeaseKind kind);

// On the invocation's path.
Result<Verdict> verdict_on(const Invocation& invocation);

// The page for the invocation's paths.
Result<std::string> report_of(const Invocation& invocation, const ReadObserver& observer);

// Says why, and gives the status that a shell would.
int status_of_failed_start(const Error& error);

// The invocation's arguments are the command that is recorded.
CommandResult run_job(const Invocation& invocation, const std::vector<std::string>& launched,
                      const std::optional<EarlierRun>& resumed = {});

// `run` as the Python package's Monitor starts it. The arguments are the script's pid, the name, and perhaps --dir.
inline constexpr std::string_view monitor_argument = "--monitor";
CommandResult monitor_command(std::span<const std::string> arguments);

// The second process of `run`.
CommandResult watcher_command();

}  // namespace trainsitter

#include "cli/program.hpp"

#include <fcntl.h>

#include "base/contains.hpp"
#include "cli/command_line.hpp"
#include "cli/console.hpp"
#include "cli/mirror_start.hpp"
#include "cli/options.hpp"
#include "cli/run_lookup.hpp"
#include "cli/setting_sources.hpp"
#include "control/run/watcher_link.hpp"
#include "gpu/driver_process.hpp"
#include "present/verdict_json.hpp"

namespace trainsitter {
namespace {

// Otherwise a file of ours would take the number, and get what is meant for that stream.
void fill_closed_standard_streams() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(fd, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
  }
}

CommandResult run_parsed(const ParsedCommand& parsed) {
  auto gathered = gather_values(parsed.flags, parsed.config);
  if (!gathered) return std::unexpected(gathered.error());
  for (const std::string& warning : gathered->warnings) print_remark(warning);
  auto settings = settings_from(gathered->values);
  if (!settings) return std::unexpected(settings.error());
  if (const auto valid = require_consistent(*settings, parsed.command->name == "run");
      !valid && parsed.command->options.contains("auto-cleanup"))
    return std::unexpected(valid.error());
  Invocation invocation{parsed.arguments, std::move(gathered->values), std::move(*settings), parsed.added, parsed.flags,
                        parsed.config};
  if (parsed.command->reads_runs || is_one_of(parsed.command->name, {"ls", "compare", "logs"})) {
    for (std::string& word : invocation.arguments) {
      const auto local = with_mirror_fetched(word);
      if (!local) return std::unexpected(local.error());
      word = *local;
    }
  }
  // With no path, `top` has its list and `why --pid` its process.
  const bool needs_one = parsed.command->name != "top" && !invocation.settings.pid;
  if (parsed.command->reads_runs && (needs_one || !parsed.arguments.empty())) {
    const auto paths = paths_for(invocation.arguments, invocation.settings);
    if (!paths) return std::unexpected(paths.error());
    invocation.arguments = *paths;
  }
  return parsed.command->run(invocation);
}

CommandResult dispatch(const std::vector<std::string>& words) {
  if (words.size() == 1 && words[0] == watcher_argument) return watcher_command();
  if (words.size() == 2 && words[0] == driver_process_argument) serve_driver_calls(words[1]);
  if (words.size() == 2 && words[0] == metrics_server_argument) return serve_metrics(words[1]);
  if (words.size() >= 3 && words[0] == monitor_argument) return monitor_command(std::span{words}.subspan(1));
  const auto parsed = parse_command_line(words);
  if (!parsed) return std::unexpected(parsed.error());
  if (const auto* answer = std::get_if<Answer>(&*parsed)) {
    print(answer->text);
    return 0;
  }
  const auto& command = std::get<ParsedCommand>(*parsed);
  auto result = run_parsed(command);
  if (!result && command.flags.contains("json")) print(error_json(result.error().message));
  return result;
}

}  // namespace

int run_program(const std::vector<std::string>& words) {
  fill_closed_standard_streams();
  try {
    const CommandResult result = dispatch(words);
    if (result) return *result;
    print_remark(result.error().message);
  } catch (const std::exception& error) {
    print_remark(fmt::format("internal error: {}", error.what()));
  }
  if (!words.empty() && words[0] == "pick" && !contains(words, "--json")) print(failing_shell_line);
  return static_cast<int>(Status::unknown);
}

}  // namespace trainsitter

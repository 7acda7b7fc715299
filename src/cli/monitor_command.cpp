#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "cli/setting_sources.hpp"
#include "host/process.hpp"

namespace trainsitter {
namespace {

// The job of such a run. It tells the script its folder, and then ends as the script says: lines of last words, each
// behind a bar, and a status. If the script dies first, that is a failure.
constexpr const char* stand_by = R"(echo "$TRAINSITTER_RUN_DIR"
while IFS= read -r line; do case $line in '|'*) printf '%s\n' "${line#?}";; *) exit "$line";; esac; done
exit 1)";

}  // namespace

CommandResult monitor_command(std::span<const std::string> arguments) {
  SettingValues flags{{"pid", arguments[0]}, {"name", arguments[1]}, {"force", "true"}};
  if (arguments.size() > 2) flags["dir"] = arguments[2];
  auto gathered = gather_values(flags, std::nullopt);
  if (!gathered) return std::unexpected(gathered.error());
  // These act on a job that we have launched.
  for (const char* name : {"auto-restart", "requeue", "stop-on", "resume-args", "retry-args", "gpus", "save-every",
                           "profile-every", "metrics"})
    gathered->values.erase(name);
  const auto settings = settings_from(gathered->values);
  if (!settings) return std::unexpected(settings.error());
  const std::string line = read_file(proc_path(*settings->pid, "cmdline")).value_or("");
  if (line.empty()) return fail("there is no process {}", *settings->pid);
  const auto words = split(std::string_view{line}.substr(0, line.size() - 1), '\0');
  return run_job({{words.begin(), words.end()}, gathered->values, *settings}, {"/bin/sh", "-c", stand_by});
}

}  // namespace trainsitter

#include <thread>

#include "base/secrets.hpp"
#include "cli/console.hpp"
#include "cli/run_launch.hpp"
#include "cli/run_lookup.hpp"
#include "cli/setting_sources.hpp"
#include "host/environment.hpp"
#include "host/machine.hpp"
#include "query/stored_run.hpp"
#include "store/run_folder.hpp"

namespace trainsitter {
namespace {

// A job outlives the supervisor that was killed beside it.
std::optional<pid_t> process_left_of(const Path& folder) {
  for (const pid_t pid : all_pids()) {
    const auto own = pid != ::getpid() ? variable_of(pid, "TRAINSITTER_RUN_DIR") : std::nullopt;
    if (own && real_path(*own) == folder) return pid;
  }
  return std::nullopt;
}

Result<> require_resumable(const Path& folder, const RunRecord& record, const Invocation& invocation) {
  const std::string name = folder.filename();
  const RunState state = state_now(record);
  if (record.command.empty() || record.attempts.empty() || record.launch.was_attached)
    return fail("{} was not started by `trainsitter run`", name);
  if (state == RunState::running) return fail("{} is running", name);
  if (invocation.settings.force) return {};
  if (!record.launch.folder.empty() && record.launch.folder != folder && real_path(".") != real_path(record.directory))
    return fail("{} has been copied or moved from {}, and would go on in {}; if that is meant, add --force", name,
                printable(record.launch.folder), printable(record.directory));
  if (state == RunState::requeued)
    return fail("{} waits in Slurm's queue; if it was cancelled there, add --force", name);
  if (state == RunState::finished && invocation.added.empty())
    return fail("{} has finished; to train on, give words after -- that raise its steps or epochs", name);
  const bool may_have_left = state == RunState::lost || !record.exit_status;
  if (const auto pid = may_have_left ? process_left_of(folder) : std::nullopt)
    return fail("the job of {} is still there without its supervisor, as process {}; end it first, or add --force",
                name, *pid);
  return {};
}

// Returns the command without added words. Those of the last time go into `added`, unless it has new ones.
Result<std::vector<std::string>> command_of(const RunRecord& record, std::vector<std::string>& added) {
  const auto is_masked = [](const std::string& word) { return word.contains("***"); };
  std::vector<std::string> words = record.command;
  if (!record.launch.is_unmasked && std::ranges::any_of(words, is_masked)) {
    const auto given = std::span{added}.first(std::min(added.size(), words.size()));
    if (!is_same_command(words, mask_secrets(given)) || std::ranges::any_of(given, is_masked))
      return fail("a secret in its command was not stored. Give the command again, with the secret, after --: {}",
                  printable(shell_command(words), 2000));
    words.assign(given.begin(), given.end());
    added.erase(added.begin(), added.begin() + std::ssize(words));
  }
  const std::size_t own = record.command.size() - std::min(record.launch.added_words, record.command.size() - 1);
  const std::vector<std::string> earlier{words.begin() + static_cast<std::ptrdiff_t>(own), words.end()};
  if (added.empty()) added = earlier;
  if (!earlier.empty() && added != earlier)
    print_remark("the new words replace those added before: " + printable(shell_command(mask_secrets(earlier)), 2000));
  words.resize(own);
  return words;
}

// This call's flags come first, then the run's own settings, and then the variables and the file.
Result<SettingValues> values_for(const RunRecord& record, const Invocation& invocation) {
  auto gathered = gather_values(invocation.flags, invocation.config);
  if (!gathered) return std::unexpected(gathered.error());
  SettingValues& values = gathered->values;
  for (const auto& [name, value] : record.launch.settings.empty() ? record.settings : record.launch.settings) {
    if (!value.contains("***") && !invocation.flags.contains(name)) values[name] = value;
    if (!values.contains(name))
      print_remark(
          fmt::format("its --{} may hold a secret and was not stored, so it goes on without", printable(name)));
  }
  values["name"] = record.name;
  return values;
}

// The last shell may have had another Python first on its PATH, and a GPU chosen by hand.
void restore_surroundings(const RunRecord& record) {
  const Path program{record.launch.program};
  if (!record.command[0].contains('/') && is_present(program) && program_on_path(record.command[0]) != program) {
    ::setenv("PATH", (program.parent_path().native() + ":" + own_variable("PATH").value_or("")).c_str(), 1);
    print_remark(fmt::format("using {}, as the run did", printable(program.native())));
  }
  if (record.host != host_name() || record.slurm || own_variable("SLURM_JOB_ID")) return;
  for (const char* const name : device_variables) {
    const auto value = record.launch.devices.find(name);
    if (value == record.launch.devices.end() || own_variable(name)) continue;
    ::setenv(name, value->second.c_str(), 1);
    print_remark(fmt::format("using {}={}, as the run did", name, printable(value->second)));
  }
}

}  // namespace

CommandResult resume_command(const Invocation& invocation) {
  const auto found = find_run(invocation.arguments, invocation.settings);
  if (!found) return std::unexpected(found.error());
  const Path folder = real_path(*found);
  auto record = read_run_record(folder);
  // `stop` returns when the record says so, and the last alert may still be on its way.
  for (const Time until = steady_now() + Seconds{40};
       record && record->state != RunState::running && record->pid_space == pid_space() &&
       is_alive({record->front.pid, record->front.start_ticks}) && steady_now() < until;
       record = read_run_record(folder))
    std::this_thread::sleep_for(std::chrono::milliseconds{50});
  if (!record) return std::unexpected(record.error());
  if (const auto may = require_resumable(folder, *record, invocation); !may) return std::unexpected(may.error());
  Invocation again = invocation;
  const auto command = command_of(*record, again.added);
  if (!command) return std::unexpected(command.error());
  again.arguments = *command;

  if (again.config) again.config = real_path(*again.config);
  if (again.flags.contains("resume-from")) again.flags["resume-from"] = real_path(again.flags["resume-from"]);
  if (::chdir(record->directory.c_str()) != 0) return fail_system("enter", record->directory);
  ::setenv("PWD", record->directory.c_str(), 1);
  const auto values = values_for(*record, again);
  if (!values) return std::unexpected(values.error());
  again.values = *values;
  const Path shown = is_within(folder, real_path(".")) ? folder.lexically_relative(real_path(".")) : folder;
  if (shown.parent_path() == "runs") {
    again.values.erase("dir");
  } else {
    again.values["dir"] = shown.has_parent_path() ? shown.parent_path() : ".";
  }
  const auto settings = settings_from(again.values);
  if (!settings) return std::unexpected(settings.error());
  if (const auto valid = require_consistent(*settings, true); !valid) return std::unexpected(valid.error());
  again.settings = *settings;
  restore_surroundings(*record);
  return run_job(again, again.arguments, EarlierRun{shown, *record});
}

}  // namespace trainsitter

#include "cli/run_launch.hpp"

#include "base/secrets.hpp"
#include "host/environment.hpp"
#include "mirror/store.hpp"
#include "store/run_folder.hpp"
#include "store/run_requests.hpp"

namespace trainsitter {

Path program_on_path(const std::string& name) {
  const std::string path = own_variable("PATH").value_or("");
  for (const std::string_view folder : split(path, ':')) {
    const Path program = Path{folder} / name;
    if (program.is_absolute() && ::access(program.c_str(), X_OK) == 0 && !is_folder(program)) return program;
  }
  return {};
}

RunLaunch launch_of(const Invocation& invocation, const std::optional<EarlierRun>& resumed) {
  RunLaunch launch{.added_words = invocation.added.size(),
                   .program = program_on_path(invocation.arguments[0]),
                   .was_attached = invocation.settings.pid.has_value()};
  for (const auto& [name, value] : invocation.values) {
    const Option* const option = find_option(name);
    if (option == nullptr || option->scope == Option::Scope::flag_only) continue;
    launch.settings[name] = is_one_of(name, {"webhook", "heartbeat", "alert-command"}) ? "***" : mask_secrets(value);
    if (name == "mirror") launch.settings[name] = shown_destination(value);
  }
  // So that the next `resume` tells of what is missing too.
  if (resumed) launch.settings.insert(resumed->record.launch.settings.begin(), resumed->record.launch.settings.end());
  for (const char* const name : device_variables) {
    if (const auto value = own_variable(name)) launch.devices[name] = *value;
  }
  return launch;
}

void reopen_run(const EarlierRun& run, PolicyState& policy) {
  withdraw_requests(run.folder);
  policy = {.allocation = policy.allocation,
            .furthest_step = policy.furthest_step,
            .furthest_checkpoint = policy.furthest_checkpoint,
            .longest_pause = policy.longest_pause,
            .retried = policy.retried,
            .saves = policy.saves,
            .attempt = {.number = static_cast<int>(run.record.attempts.size()), .is_over = true}};
  std::ignore = replace_file(run.folder / policy_file, encode(policy) + "\n");
}

}  // namespace trainsitter

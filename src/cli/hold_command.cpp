#include "base/units.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/run_lookup.hpp"
#include "query/stored_run.hpp"
#include "store/run_requests.hpp"

namespace trainsitter {

CommandResult hold_command(const Invocation& invocation) {
  const std::vector<std::string>& words = invocation.arguments;
  const bool is_duration = words.size() == 1 && parse_duration(words[0]) && !find_run(words, invocation.settings);
  const auto folder = find_run(is_duration ? std::vector<std::string>{} : words, invocation.settings);
  if (!folder) return std::unexpected(folder.error());
  const auto duration = parse_duration(is_duration || words.size() > 1 ? words.back() : "1h");
  if (!duration) return std::unexpected(duration.error());
  const auto state = state_of_run(*folder);
  if (!state) return std::unexpected(state.error());
  if (*state != RunState::running) return fail("{} is not running", folder->native());
  if (const auto held = hold_until(*folder, wall_now() + *duration); !held) return std::unexpected(held.error());
  print_remark(*duration > Seconds{0}
                   ? fmt::format("{} is on hold for {}", folder->native(), format_duration(*duration))
                   : fmt::format("{} is no longer on hold", folder->native()));
  return 0;
}

}  // namespace trainsitter

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "present/run_list.hpp"
#include "query/viewer.hpp"

namespace trainsitter {

CommandResult ls_command(const Invocation& invocation) {
  const Path parent = invocation.arguments.empty() ? invocation.settings.runs_folder() : Path{invocation.arguments[0]};
  if (!invocation.arguments.empty() && !is_folder(parent)) return fail("{} is not a folder", parent.native());
  const std::vector<RunLine> lines = run_lines_in(parent);
  if (invocation.settings.json) {
    print(run_list_json(lines));
  } else if (lines.empty()) {
    print_remark("there is no run in " + parent.native());
  } else {
    print(run_list_text(lines, Style::for_descriptor(STDOUT_FILENO)));
  }
  return 0;
}

}  // namespace trainsitter

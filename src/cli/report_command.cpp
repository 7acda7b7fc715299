#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/progress_meter.hpp"
#include "cli/run_lookup.hpp"
#include "present/view/report.hpp"
#include "query/compared_runs.hpp"

namespace trainsitter {

Result<std::string> report_of(const Invocation& invocation, const ReadObserver& observer) {
  std::vector<RunView> runs;
  for (const std::string& path : invocation.arguments) {
    const auto viewer = open_viewer(path, invocation, false, observer);
    if (!viewer) return std::unexpected(viewer.error());
    runs.push_back((*viewer)->full_view(observer));
  }
  const RunTable table = compare_views(runs);
  return report_html(runs, table);
}

CommandResult report_command(const Invocation& invocation) {
  constexpr std::size_t most_runs = 8;
  if (invocation.arguments.size() > most_runs) return fail("a report can overlay at most {} runs", most_runs);
  const Path output = invocation.settings.output.value_or("report.html");
  if (const auto safe = require_not_an_input(output, invocation); !safe) return std::unexpected(safe.error());
  const auto page = report_of(invocation, ProgressMeter{"reading", 0}.observer());
  if (!page) return std::unexpected(page.error());
  if (const auto written = write_output(output, [&](const auto& out) { out(*page); }); !written)
    return std::unexpected(written.error());
  if (!invocation.settings.output) print_remark("wrote " + output.native());
  return 0;
}

}  // namespace trainsitter

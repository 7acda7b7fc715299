#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/progress_meter.hpp"
#include "cli/run_lookup.hpp"
#include "present/run_table_report.hpp"
#include "query/compared_runs.hpp"

namespace trainsitter {

CommandResult compare_command(const Invocation& invocation) {
  const Settings& settings = invocation.settings;
  const bool writes_csv = invocation.values.contains("format") || settings.output;
  if (settings.format != ExportFormat::csv) return fail("compare writes text, --json or --format csv");
  const auto paths = paths_to_compare(invocation.arguments, settings);
  if (!paths) return std::unexpected(paths.error());
  const Path output = settings.output.value_or("-");
  if (const auto safe = require_not_an_input(output, {{paths->begin(), paths->end()}}); !safe)
    return std::unexpected(safe.error());
  const auto table = compare_paths(*paths, settings.analysis, ProgressMeter{"reading", 0}.observer());
  if (!table) return std::unexpected(table.error());
  const auto has_no_direction = [](const RunRow& row) { return row.progress.goal && !row.progress.goal->direction; };
  if (std::ranges::any_of(table->rows, has_no_direction))
    print_remark(fmt::format("they are not ranked; say which way is better, as in --goal {}:max", *table->goal));
  const std::string text = settings.json ? run_table_json(*table)
                           : writes_csv  ? run_table_csv(*table)
                                         : run_table_text(*table, Style::for_descriptor(STDOUT_FILENO));
  if (const auto written = write_output(output, [&](const auto& out) { out(text); }); !written)
    return std::unexpected(written.error());
  return 0;
}

}  // namespace trainsitter

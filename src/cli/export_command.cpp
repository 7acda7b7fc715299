#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/progress_meter.hpp"
#include "cli/run_lookup.hpp"
#include "present/prometheus.hpp"
#include "present/series_table.hpp"
#include "query/series_export.hpp"

namespace trainsitter {
namespace {

Result<ExportedSeries> series_to_export(const Invocation& invocation) {
  const Path path = invocation.arguments.at(0);
  const auto run = run_folder_at(path);
  if (invocation.settings.system) return run ? read_system_series(*run) : fail("--system needs a run folder");
  const auto settings = run ? settings_for_run(*run, invocation.values) : invocation.settings;
  if (!settings) return std::unexpected(settings.error());
  return read_job_series(run.value_or(path), run.has_value(), settings->analysis,
                         ProgressMeter{"reading", 0}.observer());
}

CommandResult export_metrics(const Invocation& invocation, const Path& output) {
  const auto verdict = verdict_on(invocation);
  if (!verdict) return std::unexpected(verdict.error());
  const Path path = invocation.arguments[0];
  const std::string text = prometheus_text(name_for_metrics(run_folder_at(path).value_or(path)), *verdict, wall_now());
  const auto written = write_output(output, [&](const Output& out) { out(text); });
  if (!written) return std::unexpected(written.error());
  return 0;
}

}  // namespace

CommandResult export_command(const Invocation& invocation) {
  const Settings& settings = invocation.settings;
  const bool as_events = settings.format == ExportFormat::tensorboard;
  if (as_events && settings.output.value_or("-") == "-")
    return fail("--format tensorboard needs a folder to write in: -o FOLDER");
  Path output = settings.output.value_or("-");
  if (const auto safe = require_not_an_input(output, invocation); !safe) return std::unexpected(safe.error());
  if (settings.format == ExportFormat::prometheus) return export_metrics(invocation, output);
  auto series = series_to_export(invocation);
  if (!series) return std::unexpected(series.error());
  if (series->names.empty()) return fail("no series was found in {}", invocation.arguments[0]);
  if (std::error_code error; as_events && !std::filesystem::create_directories(output, error) && error)
    return fail_system("create", output.native(), error.value());
  // One name, so that exporting again replaces the points and does not add them twice.
  if (as_events) output /= settings.system ? "events.out.tfevents.0.system" : "events.out.tfevents.0.export";
  const auto written = write_output(output, [&](const Output& out) {
    if (as_events) return write_as_events(*series, wall_now(), out);
    const auto rows = [&](const RowListener& on_row) { series->for_each_row(on_row); };
    (settings.format == ExportFormat::csv ? write_csv : write_json_lines)(series->names, rows,
                                                                          settings.system ? "second" : "step", out);
  });
  if (!written) return std::unexpected(written.error());
  if (const Result<>& kept = series->spool.status(); !kept) return std::unexpected(kept.error());
  return 0;
}

}  // namespace trainsitter

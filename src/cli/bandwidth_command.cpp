#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "control/gpus/idle_gpus.hpp"
#include "gpu/gpu_reader.hpp"
#include "judge/gpus/bandwidth.hpp"
#include "present/bandwidth_report.hpp"

namespace trainsitter {
namespace {

// `lease` keeps picks off the GPUs that are to be measured.
Result<BandwidthReport> report_to_fill(const Settings& settings, HeldLease& lease) {
  const GpuSurvey survey = GpuReader{print_remark}.survey();
  if (survey.trouble) return fail("{}", *survey.trouble);
  if (survey.gpus.empty()) return fail("no NVIDIA GPU was found");
  if (survey.vendor != GpuVendor::nvidia) return fail("bandwidth is measured through CUDA, and these GPUs are AMD's");
  IdleGpus gpus = lease_idle_gpus(survey, settings.pick.lease_folder, settings.bandwidth.busy_too);
  if (gpus.idle.empty() && gpus.unreachable.empty() && gpus.left_alone.empty())
    return fail("CUDA_VISIBLE_DEVICES leaves no GPU to measure");
  BandwidthReport report;
  report.gpus = gpus.idle;
  for (const Gpu& gpu : gpus.unreachable) {
    report.findings.push_back({.kind = FindingKind::gpu_health,
                               .severity = Severity::critical,
                               .message = gpu.label() + " could not be measured.",
                               .evidence = gpu.unhealthy_because().value_or(""),
                               .advice = "Ask for it to be reset."});
  }
  for (const std::string& why : gpus.left_alone) report.remarks.push_back(why + "; --include-busy measures it");
  lease = std::move(gpus.lease);
  return report;
}

}  // namespace

CommandResult bandwidth_command(const Invocation& invocation) {
  const Settings& settings = invocation.settings;
  HeldLease lease;
  auto report = report_to_fill(settings, lease);
  if (!report) return std::unexpected(report.error());
  const auto measured = measure_bandwidth(*report, settings.bandwidth, [&](const CopyResult& result) {
    if (settings.verbose) write_or_drop(settings.json ? STDERR_FILENO : STDOUT_FILENO, rounds_text(result));
  });
  if (!measured) return std::unexpected(measured.error());
  judge_bandwidth(*report);
  const Status status =
      report->results.empty() && report->findings.empty() ? Status::unknown : worst_status(report->findings);
  print(settings.json ? bandwidth_json(*report, status)
                      : bandwidth_text(*report, status, Style::for_descriptor(STDOUT_FILENO)));
  return static_cast<int>(status);
}

}  // namespace trainsitter

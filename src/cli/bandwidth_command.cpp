#include "base/contains.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "control/gpus/earlier_pick.hpp"
#include "gpu/gpu_reader.hpp"
#include "gpu/visible_gpus.hpp"
#include "host/environment.hpp"
#include "judge/gpus/bandwidth.hpp"
#include "present/bandwidth_report.hpp"

namespace trainsitter {
namespace {

// A job that has been given a GPU may not have touched it yet.
std::set<std::string> reserved_by_others(const Result<LeaseFolder>& folder) {
  const std::vector<std::string> own = EarlierPick::from_environment().value_or(EarlierPick{}).leases;

  std::set<std::string> uuids;
  for (const Lease& lease : folder ? folder->live(wall_now()) : std::vector<Lease>{}) {
    if (!contains(own, lease.name)) uuids.insert(lease.uuids.begin(), lease.uuids.end());
  }
  return uuids;
}

// `lease` keeps picks off the GPUs that are to be measured.
Result<BandwidthReport> report_to_fill(const Settings& settings, HeldLease& lease) {
  const GpuSurvey survey = GpuReader{}.survey();
  if (survey.trouble) return fail("{}", *survey.trouble);
  if (survey.gpus.empty()) return fail("no NVIDIA GPU was found");
  if (survey.vendor != GpuVendor::nvidia) return fail("bandwidth is measured through CUDA, and these GPUs are AMD's");
  const std::vector<Gpu> visible = visible_gpus(survey, own_variable, cuda_order);
  if (visible.empty()) return fail("CUDA_VISIBLE_DEVICES leaves no GPU to measure");
  const auto leases = LeaseFolder::open(settings.pick.lease_folder);
  const std::set<std::string> reserved = reserved_by_others(leases);
  std::vector<std::string> uuids;
  BandwidthReport report;
  for (const Gpu& gpu : visible) {
    if (gpu.state != GpuState::ok) {
      report.findings.push_back({.kind = FindingKind::gpu_health,
                                 .severity = Severity::critical,
                                 .message = gpu.label() + " could not be measured.",
                                 .evidence = gpu.unhealthy_because().value_or(""),
                                 .advice = "Ask for it to be reset."});
    } else if (!settings.bandwidth.busy_too && (gpu.is_in_use() || reserved.contains(gpu.uuid))) {
      report.remarks.push_back(fmt::format("{} is {} and was left alone; --include-busy measures it", gpu.label(),
                                           gpu.is_in_use() ? "in use" : "reserved"));
    } else {
      report.gpus.push_back(gpu);
      uuids.push_back(gpu.uuid);
    }
  }
  if (leases) lease = leases->add(LeaseKind::run, uuids).value_or(HeldLease{});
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

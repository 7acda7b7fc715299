#include "judge/gpus/burn.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace trainsitter {
namespace {

constexpr const char* do_not_train = "Do not train on it. Have it replaced, or rent another machine.";

Finding burn_finding(Severity severity, std::string message, std::string evidence, std::string advice) {
  return {.kind = FindingKind::gpu_health,
          .severity = severity,
          .message = std::move(message),
          .evidence = std::move(evidence),
          .advice = std::move(advice)};
}

// Itself among them.
std::vector<const BurntDevice*> like_devices(const BurntDevice& device, const BurnReport& report) {
  std::vector<const BurntDevice*> alike;
  for (const BurntDevice& other : report.devices) {
    if (other.checksum && (!device.gpu || other.gpu->name == device.gpu->name)) alike.push_back(&other);
  }
  return alike;
}

// Such an error says nothing against the hardware.
bool is_untested(const BurntDevice& device) {
  return device.error && (!device.has_computed || lowercase(*device.error).contains("out of memory"));
}

std::optional<Finding> judge_heat(const BurntDevice& device) {
  if (device.slowed_readings < 2 || 4 * device.slowed_readings < device.busy_readings) return std::nullopt;
  return burn_finding(
      Severity::warning, device.label + " is slowed by heat or its power supply.",
      fmt::format("in {} of {} under load", device.slowed_readings, counted(device.busy_readings, "reading")),
      "Have its cooling and its power cables checked.");
}

std::optional<Finding> judge_results(const BurntDevice& device, const BurnReport& report) {
  if (device.error)
    return burn_finding(Severity::critical, device.label + " failed under load.", *device.error, do_not_train);
  if (device.wrong_words > 0)
    return burn_finding(Severity::critical, fmt::format("The memory of {} is faulty.", device.label),
                        fmt::format("{} of {} read back changed", counted(device.wrong_words, "word"),
                                    format_bytes(device.checked_bytes)),
                        do_not_train);
  if (device.new_bad_rows > 0)
    return burn_finding(Severity::critical, fmt::format("The memory of {} is faulty.", device.label),
                        fmt::format("it remapped {} meanwhile", counted(device.new_bad_rows, "row")), do_not_train);
  if (device.wrong_products > 0)
    return burn_finding(
        Severity::critical, device.label + " computes wrongly.",
        fmt::format("{} of {} products of the same matrices differed from its first, or from the host's",
                    with_commas(device.wrong_products), with_commas(device.products)),
        do_not_train);
  std::vector<const BurntDevice*> alike = like_devices(device, report);
  // One that disagrees with itself says nothing against another.
  std::erase_if(alike, [](const BurntDevice* other) { return other->wrong_products > 0 || other->wrong_words > 0; });
  const auto agreeing = std::ranges::count(alike, device.checksum, &BurntDevice::checksum);
  if (!device.checksum || 2 * agreeing > std::ssize(alike)) return std::nullopt;
  const bool is_tie = 2 * agreeing == std::ssize(alike);
  return burn_finding(Severity::critical, fmt::format("{} gets another result than others of its kind.", device.label),
                      fmt::format("{} of {} have its product of the same matrices", agreeing, alike.size()),
                      is_tie ? "Either side may be wrong. Try the burn-in on a third of their kind." : do_not_train);
}

std::optional<Finding> judge_speed(const BurntDevice& device, const BurnReport& report) {
  const auto own = device.steady_flops();
  if (!own || device.was_shared) return std::nullopt;
  double best = 0;
  for (const BurntDevice* other : like_devices(device, report))
    best = std::max(best, other->steady_flops().value_or(0));
  const char* const advice = "A job goes at the pace of its slowest GPU. Have its cooling and power limit checked.";
  // Cores share their caches and their clock with other work.
  if (*own < (device.gpu ? 0.9 : 0.6) * best)
    return burn_finding(
        Severity::warning,
        fmt::format("{} is {:.0f}% slower than the best of its kind.", device.label, 100 - 100 * *own / best),
        fmt::format("{} against {}", format_scaled(*own, "FLOP/s"), format_scaled(best, "FLOP/s")), advice);
  // On random numbers a sound board reaches its power limit well under its peak, a T4 at about 40%.
  if (*own >= 0.3 * device.peak_flops.value_or(0)) return std::nullopt;
  return burn_finding(Severity::warning,
                      fmt::format("{} reaches {:.0f}% of its peak.", device.label, 100 * *own / *device.peak_flops),
                      fmt::format("{} of {} in {}", format_scaled(*own, "FLOP/s"),
                                  format_scaled(*device.peak_flops, "FLOP/s"), device.precision),
                      advice);
}

}  // namespace

void judge_burn(BurnReport& report) {
  for (const BurntDevice& device : report.devices) {
    if (device.was_shared)
      report.remarks.push_back(device.label + " was used by another meanwhile, so its speed is not judged");
    if (is_untested(device)) {
      report.findings.push_back(burn_finding(Severity::warning, device.label + " could not be tested.", *device.error,
                                             "Use a PyTorch that is built for it, while nothing else runs on it."));
      continue;
    }
    const auto is_of_it = [&](const Finding& one) {
      return one.severity > Severity::info && one.message.starts_with(device.label + " ");
    };
    bool is_odd = std::ranges::any_of(report.findings, is_of_it);
    for (const auto& finding :
         {judge_results(device, report), judge_speed(device, report), is_odd ? std::nullopt : judge_heat(device)}) {
      if (finding) report.findings.push_back(*finding);
      is_odd |= finding.has_value();
    }
    if (is_odd) report.odd.push_back(device.label);
  }
  for (const Gpu& gpu : report.unreachable) {
    report.odd.push_back(gpu.label());
    report.findings.push_back(burn_finding(Severity::critical, gpu.label() + " cannot be reached.",
                                           gpu.unhealthy_because().value_or(""), "Have it reset, and try again."));
  }
  if (report.all_reduce_error)
    report.findings.push_back(burn_finding(Severity::critical, "The all-reduce failed.", *report.all_reduce_error,
                                           "Run it again with NCCL_P2P_DISABLE=1. If that passes, have the IOMMU and "
                                           "ACS settings checked; in a container, also enlarge /dev/shm."));
  std::ranges::stable_sort(report.findings, std::greater{}, &Finding::severity);
  for (std::int64_t id = 0; Finding & finding : report.findings) finding.id = ++id;
}

}  // namespace trainsitter

#include "judge/gpus/bandwidth.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/window.hpp"

namespace trainsitter {
namespace {

// A smaller copy mostly measures latency.
constexpr std::uint64_t least_judged_bytes = std::uint64_t{16} << 20;

// In GB/s each way, after the line coding.
std::optional<double> link_rate(const PcieLink& link) {
  constexpr double of_a_lane[] = {0.25, 0.5, 0.985, 1.969, 3.938, 7.563};
  if (!link.width || link.generation < 1 || link.generation > std::ssize(of_a_lane)) return std::nullopt;
  return of_a_lane[*link.generation - 1] * *link.width;
}

Finding link_finding(std::string message, std::string evidence, std::string advice) {
  return {.kind = FindingKind::gpu_health,
          .severity = Severity::warning,
          .message = std::move(message),
          .evidence = std::move(evidence),
          .advice = std::move(advice)};
}

std::string measured_text(const CopyResult& result) {
  return fmt::format("at best {:.1f} GB/s {} the GPU", result.rates().most,
                     result.direction == CopyDirection::host_to_device ? "to" : "from");
}

std::optional<Finding> judge_link(const Gpu& gpu, const CopyResult& result) {
  const PcieLink& link = result.link;
  const auto possible = link_rate(link);
  // Grace hosts and built-in GPUs do not copy over PCIe. A link that was read as it went idle is also exceeded.
  if (!possible || gpu.has_unified_memory || result.rates().most > *possible) return std::nullopt;
  const std::string evidence = fmt::format("{}; PCIe {} x{} under load carries {:.1f}", measured_text(result),
                                           *link.generation, *link.width, *possible);
  // Clouds give these boards eight lanes.
  const std::vector<std::string_view> words = split_at_spaces(gpu.name);
  const bool is_as_rented =
      link.width == 8 && std::ranges::any_of(words, [](auto word) { return is_one_of(word, {"T4", "T4G", "A10G"}); });
  if (link.width < link.max_width && !is_as_rented) {
    return link_finding(fmt::format("{} runs at x{} in an x{} slot.", gpu.label(), *link.width, *link.max_width),
                        evidence,
                        "On a rented machine, ask its provider. On your own, reseat the card and its riser, unless the "
                        "board divides its lanes so by design.");
  }
  if (link.generation < link.max_generation) {
    return link_finding(
        fmt::format("{} runs at PCIe {} where {} is possible.", gpu.label(), *link.generation, *link.max_generation),
        evidence, "Check the riser, and the firmware's settings for link speed and power saving.");
  }
  if (result.rates().most >= *possible / 2) return std::nullopt;
  return link_finding(
      fmt::format("{} reaches {:.0f}% of what its link carries.", gpu.label(), 100 * result.rates().most / *possible),
      evidence, "Look for other traffic or a narrower link above it, an IOMMU, or memory on a far NUMA node.");
}

// The best round is the least disturbed one.
std::optional<Finding> judge_siblings(const Gpu& gpu, const CopyResult& result, const BandwidthReport& report) {
  std::vector<double> others;
  for (const CopyResult& other : report.results) {
    const auto sibling = std::ranges::find(report.gpus, other.gpu, &Gpu::id);
    if (other.mode == result.mode && other.direction == result.direction && other.gpu != result.gpu &&
        sibling != report.gpus.end() && sibling->name == gpu.name)
      others.push_back(other.rates().most);
  }
  if (others.empty() || result.rates().most >= 0.75 * median(others)) return std::nullopt;
  return link_finding(fmt::format("{} copies at {:.0f}% of the rate of the others of its kind.", gpu.label(),
                                  100 * result.rates().most / median(others)),
                      fmt::format("{}, against their {:.1f}", measured_text(result), median(others)),
                      "Its slot or its path to the CPU is slower; `nvidia-smi topo -m` shows that path.");
}

std::optional<Finding> judge_gpu(const Gpu& gpu, const BandwidthReport& report) {
  std::optional<Finding> slow;
  for (const CopyResult& result : report.results) {
    if (result.gpu != gpu.id()) continue;
    if (!result.is_verified) {
      return Finding{.kind = FindingKind::gpu_health,
                     .severity = Severity::critical,
                     .message = fmt::format("Data copied {} arrived changed.",
                                            result.peer ? fmt::format("from {} to GPU {}", gpu.label(), *result.peer)
                                                        : "between the host and " + gpu.label()),
                     .evidence = fmt::format("the pattern did not match after a {} copy", name_of(result.direction)),
                     .advice = result.peer
                                   ? "Have the IOMMU and ACS settings checked; NCCL_P2P_DISABLE=1 avoids the path."
                                   : "Do not train on it. Have the GPU, its slot and the host's memory checked."};
    }
    if (slow || result.mode != CopyMode::pinned || result.bytes < least_judged_bytes) continue;
    slow = judge_link(gpu, result);
    if (!slow) slow = judge_siblings(gpu, result, report);
  }
  // Another job's copies would explain it.
  if (slow && gpu.is_in_use()) slow->evidence += "; the GPU was in use";
  return slow;
}

}  // namespace

void judge_bandwidth(BandwidthReport& report) {
  for (const Gpu& gpu : report.gpus) {
    if (auto finding = judge_gpu(gpu, report)) report.findings.push_back(std::move(*finding));
  }
  if (std::ranges::any_of(report.results, [](const CopyResult& result) { return result.bytes < least_judged_bytes; }))
    report.remarks.emplace_back("copies of under 16 MiB are not judged for speed");
  std::int64_t id = 0;
  for (Finding& finding : report.findings) finding.id = ++id;
}

}  // namespace trainsitter

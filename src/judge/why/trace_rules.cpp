#include "judge/why/trace_rules.hpp"

#include <cmath>

#include "base/units.hpp"
#include "base/window.hpp"
#include "judge/why/diagnosis_input.hpp"

namespace trainsitter {
namespace {

double share_of(Microseconds part, Microseconds whole) { return whole > Microseconds{0} ? part / whole : 0; }
double loader_share(const TraceSummary& trace) { return share_of(trace.loader, trace.duration()); }
double idle_share(const TraceSummary& trace) { return trace.gpu ? share_of(trace.gpu->idle(), trace.gpu->span) : 0; }
Microseconds waiting_time(const TraceSummary& trace) {
  return trace.gpu ? trace.gpu->exposed_communication() : trace.cpu_communication;
}
double waiting_share(const TraceSummary& trace) {
  return share_of(waiting_time(trace), trace.gpu ? trace.gpu->span : trace.duration());
}

Suspicion suspect_loader(const TraceSummary& trace) {
  // The loader may be waited for while the GPU still works on the batch before.
  const double lost = trace.gpu ? std::min(loader_share(trace), idle_share(trace)) : loader_share(trace);
  if (lost < 0.15) return std::nullopt;
  const bool has_workers = std::ranges::any_of(
      trace.operators, [](const OperatorRow& row) { return row.name.contains("_MultiProcessingDataLoaderIter"); });
  const double needed = std::clamp(std::ceil(2 * lost / std::max(0.05, 1 - lost)), 2.0, 16.0);
  return bottleneck_of(
      FindingKind::data_loader, lost,
      fmt::format("Data loading: {} of the time is spent waiting for a batch.", percent_text(loader_share(trace))),
      fmt::format("{} of {}{}", format_duration(trace.loader), format_duration(trace.duration()),
                  trace.gpu ? ", with the GPU idle for " + percent_text(idle_share(trace)) : ""),
      has_workers
          ? "Raise num_workers if there are CPUs to spare, set persistent_workers=True, or make each sample cheaper."
          : fmt::format("The loader has no workers. Set num_workers={:.0f} and pin_memory=True.", needed));
}

Suspicion suspect_communication(const TraceSummary& trace) {
  // How much of gloo's time is hidden behind computation cannot be seen.
  if (waiting_share(trace) < (trace.gpu ? 0.2 : 0.6)) return std::nullopt;
  return bottleneck_of(
      FindingKind::communication, waiting_share(trace),
      fmt::format("Communication: {} of the time goes to collectives{}.", percent_text(waiting_share(trace)),
                  trace.gpu ? " with no computation beside them" : ""),
      trace.gpu ? fmt::format("{} of them, of which {} overlaps", format_duration(trace.gpu->communication),
                              percent_text(share_of(trace.gpu->overlap, trace.gpu->communication)))
                : format_duration(trace.cpu_communication) + " in gloo",
      "That includes waiting for a slower rank, so compare all ranks' traces. Otherwise use larger batches, accumulate "
      "gradients under no_sync(), or reduce in bf16.");
}

Suspicion suspect_host(const TraceSummary& trace) {
  const double idle = idle_share(trace) - loader_share(trace);
  if (idle < 0.4 || trace.kernel_count == 0) return std::nullopt;
  return bottleneck_of(FindingKind::gpu_idle, idle,
                       fmt::format("The GPU waits for the host {} of the time, and not for data.", percent_text(idle)),
                       fmt::format("{} of {} on average", counted(trace.kernel_count, "kernel"),
                                   format_duration((trace.gpu->compute) / static_cast<double>(trace.kernel_count))),
                       "Use larger batches, torch.compile or CUDA graphs, and avoid .item() and other waits within a "
                       "step. Profiling slows the host too.");
}

// Ranks keep step with each other, so the slowest is the one that spends least of a step waiting.
void find_slowest_rank(std::span<const TraceSummary> traces, TraceVerdict& verdict) {
  std::map<int, double> own_times;
  for (const TraceSummary& trace : traces) {
    if (trace.rank && !trace.is_torn)
      own_times[*trace.rank] = trace.per_step((trace.duration() - waiting_time(trace)).count());
  }
  if (own_times.size() < 2) return;
  const auto [rank, time] = *std::ranges::max_element(own_times, {}, [](const auto& entry) { return entry.second; });
  verdict.slowest_rank = rank;
  std::vector<double> others;
  for (const auto& [other, other_time] : own_times) {
    if (other != rank) others.push_back(other_time);
  }
  const double lead = time > 0 ? 1 - median(others) / time : 0;
  if (lead < 0.25) return;
  verdict.findings.push_back(
      bottleneck_of(FindingKind::straggler, lead, fmt::format("Straggler: the other ranks wait for rank {}.", rank),
                    fmt::format("apart from collectives, its step takes {} and theirs {}",
                                format_duration(Microseconds{time}), format_duration(Microseconds{median(others)})),
                    "Compare its operators with theirs: uneven data, logging on one rank, or a slower GPU."));
  verdict.findings.back().rank = rank;
}

}  // namespace

TraceVerdict judge_traces(std::span<const TraceSummary> traces) {
  TraceVerdict verdict;
  find_slowest_rank(traces, verdict);
  const bool has_straggler = !verdict.findings.empty();
  // The others' waiting is its doing, so the slowest rank speaks for all.
  const auto slowest = std::ranges::find(traces, verdict.slowest_rank, &TraceSummary::rank);
  const TraceSummary& trace = slowest == traces.end() ? traces.front() : *slowest;
  if (trace.is_torn) {
    verdict.all_clear = "A trace that is cut off cannot show where the time goes.";
    return verdict;
  }
  for (auto& found :
       {suspect_loader(trace), has_straggler ? std::nullopt : suspect_communication(trace), suspect_host(trace)}) {
    if (found) verdict.findings.push_back(*found);
  }
  std::ranges::stable_sort(verdict.findings, std::greater{}, &Bottleneck::cost);
  for (std::int64_t id = 0; Bottleneck & found : verdict.findings) found.finding.id = ++id;
  verdict.all_clear = trace.gpu ? fmt::format("The GPU computes for {} of the time, so the kernels below set the pace.",
                                              percent_text(share_of(trace.gpu->compute, trace.gpu->span)))
                                : "There is no GPU work in it, so the operators below set the pace.";
  return verdict;
}

}  // namespace trainsitter

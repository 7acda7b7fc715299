#include "trace/summarise.hpp"

#include "base/contains.hpp"
#include "trace/call_tree.hpp"
#include "trace/flops.hpp"

namespace trainsitter {
namespace {

Microseconds in_microseconds(Nanoseconds time) { return Microseconds{static_cast<double>(time) / 1000}; }

// The time that some of the spans cover, which must be in order of their start.
template <typename Predicate>
Microseconds covered(const std::deque<Span>& spans, Predicate counts) {
  Nanoseconds sum = 0;
  Nanoseconds reached = 0;
  for (const Span& span : spans) {
    if (!counts(span) || span.end <= reached) continue;
    sum += span.end - std::max(span.start, reached);
    reached = span.end;
  }
  return in_microseconds(sum);
}

template <typename Predicate>
std::vector<bool> signatures_where(const Recording& recording, Predicate holds) {
  std::vector<bool> marks;
  marks.reserve(recording.signatures.size());
  for (const OperatorSignature& signature : recording.signatures) marks.push_back(holds(signature));
  return marks;
}

GpuTimes gpu_times_of(Recording& recording) {
  std::deque<Span>& work = recording.gpu_work;
  std::ranges::sort(work, {}, &Span::start);
  const auto is_kernel =
      signatures_where(recording, [](const OperatorSignature& one) { return one.kind == EventKind::kernel; });
  const auto is_collective = signatures_where(recording, [](const OperatorSignature& one) {
    return one.kind == EventKind::kernel &&
           (one.name.starts_with("nccl") || contains_any(one.name.substr(0, 12), {"rccl", "mscclKernel", " nccl"}));
  });
  GpuTimes times{
      .span = in_microseconds(std::ranges::max(work, {}, &Span::end).end - work.front().start),
      .busy = covered(work, [](const Span&) { return true; }),
      .compute =
          covered(work, [&](const Span& span) { return is_kernel[span.signature] && !is_collective[span.signature]; }),
      .communication = covered(work, [&](const Span& span) { return is_collective[span.signature]; })};
  const Microseconds either = covered(work, [&](const Span& span) { return is_kernel[span.signature]; });
  times.overlap = std::max(Microseconds{0}, times.compute + times.communication - either);
  return times;
}

// A profile that the probe takes has its thread in it, and ends inside the optimizer, whose call then lasts until the
// trace is written.
void trim_threads(Recording& recording) {
  const auto is_ours = signatures_where(recording, [](const OperatorSignature& one) {
    return one.name.contains("trainsitter_probe/journal.py") && one.name.ends_with(": work");
  });
  const auto is_step = signatures_where(recording, [](const OperatorSignature& one) { return one.name == step_name; });
  for (auto& [name, spans] : recording.threads) {
    std::optional<Nanoseconds> end;
    for (const Span& span : spans) {
      if (is_step[span.signature]) end = std::max(end.value_or(span.end), span.end);
    }
    if (!end && std::ranges::any_of(spans, [&](const Span& span) { return is_ours[span.signature]; })) spans.clear();
    for (Span& span : spans) {
      if (end && span.start < *end && recording.signatures[span.signature].kind != EventKind::python_call)
        span.end = std::min(span.end, *end);
    }
  }
}

void time_threads(const Recording& recording, TraceSummary& summary) {
  const auto is_collective =
      signatures_where(recording, [](const OperatorSignature& one) { return one.name.starts_with("gloo:"); });
  std::deque<Span> collectives;
  std::optional<Nanoseconds> first;
  Nanoseconds last = 0;
  const auto take = [&](const std::deque<Span>& spans) {
    for (const Span& span : spans) {
      if (is_collective[span.signature]) collectives.push_back(span);
      first = std::min(first.value_or(span.start), span.start);
      last = std::max(last, span.end);
    }
  };
  for (const auto& [name, spans] : recording.threads) take(spans);
  take(recording.gpu_work);
  std::ranges::sort(collectives, {}, &Span::start);
  summary.cpu_communication = covered(collectives, [](const Span&) { return true; });
  summary.span = in_microseconds(last - first.value_or(0));
}

void sum_allocations(Recording& recording, TraceSummary& summary) {
  std::deque<Allocation>& all = recording.allocations;
  if (!std::ranges::is_sorted(all, {}, &Allocation::time)) std::ranges::stable_sort(all, {}, &Allocation::time);
  Allocation sum{};
  std::optional<double> highest[2];
  for (Allocation& one : all) {
    sum = {one.time, sum.cpu_bytes + one.cpu_bytes, sum.gpu_bytes + one.gpu_bytes};
    if (one.cpu_bytes != 0) highest[0] = std::max(highest[0].value_or(0), sum.cpu_bytes);
    if (one.gpu_bytes != 0) highest[1] = std::max(highest[1].value_or(0), sum.gpu_bytes);
    one = sum;
  }
  const auto peak = [&](int device) {
    return std::max(highest[device], recording.most_allocated[device]).transform([](double bytes) {
      return static_cast<std::int64_t>(std::min(bytes, 1e18));
    });
  };
  summary.peak_cpu_bytes = peak(0);
  summary.peak_gpu_bytes = peak(1);
}

std::vector<OperatorRow> grouped(const Recording& recording, const std::vector<OperatorRow>& rows,
                                 std::initializer_list<EventKind> kinds, bool by_shape) {
  std::map<std::pair<std::string_view, std::string>, OperatorRow> groups;
  for (std::size_t id = 0; id < rows.size(); ++id) {
    const OperatorSignature& signature = recording.signatures[id];
    if (!contains(kinds, signature.kind) || (rows[id].calls == 0 && rows[id].flops == 0)) continue;
    std::string shapes = by_shape ? signature.shapes : "";
    std::erase_if(shapes, is_space);
    groups[{signature.name, shapes}].add(rows[id]);
  }
  std::vector<OperatorRow> sorted;
  sorted.reserve(groups.size());
  for (auto& [key, row] : groups) {
    row.name = printable(key.first, 1000);
    if (by_shape) row.shapes = printable(key.second);
    sorted.push_back(std::move(row));
  }
  std::ranges::stable_sort(sorted, std::greater{}, &OperatorRow::self);
  return sorted;
}

FlopCount flops_of(const CallTotals& totals, const TraceSummary& summary) {
  FlopCount count{totals.forward_flops, totals.backward_flops};
  count.precision =
      std::ranges::max_element(totals.flops_by_precision, {}, [](const auto& entry) { return entry.second; })->first;
  const bool uses_tensor_cores = std::ranges::any_of(summary.kernels, [](const OperatorRow& kernel) {
    return contains_any(kernel.name, {"tf32", "s1688", "tensorop"});
  });
  if (count.precision == "fp32" && uses_tensor_cores) count.precision = "tf32";
  const auto peak = summary.gpu && summary.device ? peak_flops(*summary.device, count.precision) : std::nullopt;
  if (!peak) return count;
  // The GPU may lag behind the steps, which only launch its work.
  const Seconds time = std::max(summary.duration(), summary.gpu->span);
  if (time > Seconds{0}) count.share_of_peak = count.total() / time.count() / *peak;
  return count;
}

}  // namespace

void summarise(Recording& recording, bool by_shape, TraceSummary& summary) {
  summary.events = recording.events;
  trim_threads(recording);
  sum_allocations(recording, summary);
  CallTotals totals = total_calls(recording);
  time_threads(recording, summary);
  if (!recording.gpu_work.empty()) summary.gpu = gpu_times_of(recording);
  for (const Span& work : recording.gpu_work) {
    const Microseconds length = in_microseconds(work.end - work.start);
    totals.rows[work.signature].add({.calls = 1, .self = length, .total = length});
    summary.kernel_count += recording.signatures[work.signature].kind == EventKind::kernel ? 1 : 0;
  }
  summary.operators = grouped(recording, totals.rows, {EventKind::call, EventKind::runtime_call}, by_shape);
  summary.kernels = grouped(recording, totals.rows, {EventKind::kernel, EventKind::gpu_copy}, false);
  summary.python_functions = grouped(recording, totals.rows, {EventKind::python_call}, false);
  for (const OperatorRow& row : summary.operators) {
    if (row.name.starts_with("enumerate(DataLoader)")) summary.loader += row.total;
    if (row.name != step_name) continue;
    summary.steps += row.calls;
    summary.step_time += row.total;
  }
  summary.uncounted = std::move(totals.uncounted);
  if (!totals.flops_by_precision.empty()) summary.flops = flops_of(totals, summary);
  if (totals.assumes_gradients)
    summary.remarks.emplace_back(
        "This PyTorch did not record which gradients a convolution computes; both are assumed, but none for an image.");
}

}  // namespace trainsitter

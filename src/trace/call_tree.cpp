#include "trace/call_tree.hpp"

#include "trace/flops.hpp"

namespace trainsitter {
namespace {

// What a call and all below it took.
struct Cost {
  double time = 0;  // In nanoseconds, as is the GPU's.
  double gpu_time = 0;
  double cpu_bytes = 0;
  double gpu_bytes = 0;

  void add(const Cost& other, double sign = 1) {
    time += sign * other.time;
    gpu_time += sign * other.gpu_time;
    cpu_bytes += sign * other.cpu_bytes;
    gpu_bytes += sign * other.gpu_bytes;
  }
};

struct Tally {
  std::int64_t calls = 0;
  Cost self;
  Cost total;
  std::int64_t counted_calls[2] = {};  // Forward and backward.
  std::int64_t uncounted_calls = 0;
};

struct Traits {
  std::uint32_t name = 0;  // The first signature with that name.
  bool is_backward = false;
  bool is_runtime = false;
};

// A user's own label or function, such as forward_backward, says nothing.
bool is_backward(std::string_view name) {
  return name.starts_with("autograd::engine") || (name.starts_with("aten::") && name.contains("_backward")) ||
         (name.ends_with("Backward") && !contains_any(name, {" ", "Forward"}));
}

class CallTree {
 public:
  explicit CallTree(const Recording& recording)
      : recording_{recording}, arithmetic_{arithmetic_of(recording.signatures)}, tallies_(recording.signatures.size()) {
    StringMap<std::uint32_t> names;
    for (const OperatorSignature& signature : recording.signatures) {
      const auto id = static_cast<std::uint32_t>(traits_.size());
      traits_.push_back({names.try_emplace(signature.name, id).first->second, is_backward(signature.name),
                         signature.kind == EventKind::runtime_call});
    }
    for (const Span& work : recording.gpu_work) {
      if (work.correlation != 0) launches_.emplace_back(work.correlation, work.end - work.start);
    }
    std::ranges::sort(launches_);
  }

  void walk(std::deque<Span>& spans) {
    const auto outer_first = [](const Span& a, const Span& b) {
      return a.start != b.start ? a.start < b.start : a.end > b.end;
    };
    if (!std::ranges::is_sorted(spans, outer_first)) std::ranges::sort(spans, outer_first);
    for (const Span& span : spans) {
      while (!open_.empty() && (span.start >= open_.back().span.end || span.end > open_.back().span.end)) close();
      open(span);
    }
    while (!open_.empty()) close();
  }

  CallTotals totals() const {
    CallTotals totals;
    std::map<std::string, Uncounted> uncounted;
    for (std::size_t id = 0; id < tallies_.size(); ++id) {
      const Tally& tally = tallies_[id];
      const Arithmetic& arithmetic = arithmetic_[id];
      const double forward = arithmetic.flops * static_cast<double>(tally.counted_calls[0]);
      const double backward = arithmetic.flops * static_cast<double>(tally.counted_calls[1]);
      totals.rows.push_back(row_of(tally, forward + backward));
      totals.forward_flops += forward;
      totals.backward_flops += backward;
      if (forward + backward > 0) totals.flops_by_precision[arithmetic.precision] += forward + backward;
      totals.assumes_gradients |= arithmetic.is_assumed && forward + backward > 0;
      if (tally.uncounted_calls == 0) continue;
      const std::string name = printable(recording_.signatures[id].name);
      uncounted.try_emplace(name, Uncounted{name, 0, std::string{arithmetic.reason}}).first->second.calls +=
          tally.uncounted_calls;
    }
    for (auto& [name, entry] : uncounted) totals.uncounted.push_back(std::move(entry));
    return totals;
  }

 private:
  struct Frame {
    Span span;
    Allocation allocated_before;
    bool is_backward = false;
    bool is_within_formula = false;
    bool holds_arithmetic = false;
    int children = 0;
    Cost of_children;
    double launched = 0;  // GPU time, by runtime calls straight below it.
    std::uint32_t last_child = 0;
    Cost last_child_self;
  };

  static OperatorRow row_of(const Tally& tally, double flops) {
    const auto whole = [](double bytes) { return static_cast<std::int64_t>(std::clamp(bytes, -1e18, 1e18)); };
    const auto& [calls, self, total, counted, uncounted] = tally;
    return {"",
            std::nullopt,
            calls,
            Microseconds{self.time / 1000},
            Microseconds{total.time / 1000},
            Microseconds{self.gpu_time / 1000},
            Microseconds{total.gpu_time / 1000},
            whole(self.cpu_bytes),
            whole(total.cpu_bytes),
            whole(self.gpu_bytes),
            whole(total.gpu_bytes),
            flops};
  }

  // The sum of all before `time`. Calls come nearly in order, so the place is never far from the last.
  Allocation allocated_before(Nanoseconds time) {
    const std::deque<Allocation>& all = recording_.allocations;
    const auto is_before = [&](const Allocation& one) { return one.time < time; };
    int moves = 0;
    for (; moves < 16 && cursor_ != all.end() && is_before(*cursor_); ++moves) ++cursor_;
    if (moves == 16 || (cursor_ != all.begin() && !is_before(cursor_[-1])))
      cursor_ = std::ranges::partition_point(all, is_before);
    return cursor_ == all.begin() ? Allocation{} : cursor_[-1];
  }

  double gpu_time_of(std::uint32_t correlation) const {
    double time = 0;
    for (const auto& [id, length] : std::ranges::equal_range(launches_, correlation, {}, &Launch::first))
      time += static_cast<double>(length);
    return time;
  }

  void open(const Span& span) {
    Frame frame{span, allocated_before(span.start), traits_[span.signature].is_backward};
    if (!open_.empty()) {
      const Frame& parent = open_.back();
      const Arithmetic::Kind above = arithmetic_[parent.span.signature].kind;
      frame.is_backward |= parent.is_backward;
      frame.is_within_formula =
          parent.is_within_formula || above == Arithmetic::Kind::counted || above == Arithmetic::Kind::unknown;
    }
    open_.push_back(frame);
  }

  void count_arithmetic(Frame& frame) {
    const Arithmetic::Kind kind = arithmetic_[frame.span.signature].kind;
    if (frame.is_within_formula || kind == Arithmetic::Kind::none || frame.holds_arithmetic) return;
    Tally& tally = tallies_[frame.span.signature];
    ++(kind == Arithmetic::Kind::counted ? tally.counted_calls[frame.is_backward ? 1 : 0] : tally.uncounted_calls);
    frame.holds_arithmetic = true;
  }

  void close() {
    Frame& frame = open_.back();
    const std::uint32_t id = frame.span.signature;
    const Allocation after = allocated_before(frame.span.end + 1);
    const Cost total{static_cast<double>(frame.span.end - frame.span.start),
                     frame.of_children.gpu_time + frame.launched, after.cpu_bytes - frame.allocated_before.cpu_bytes,
                     after.gpu_bytes - frame.allocated_before.gpu_bytes};
    Cost self = total;
    self.add(frame.of_children, -1);
    // An operator that only hands on to its own overload is one call.
    if (frame.children == 1 && traits_[frame.last_child].name == traits_[id].name) {
      Tally& inner = tallies_[frame.last_child];
      --inner.calls;
      inner.total.add(frame.of_children, -1);
      inner.self.add(frame.last_child_self, -1);
      self.add(frame.last_child_self);
    }
    Tally& tally = tallies_[id];
    ++tally.calls;
    tally.self.add(self);
    tally.total.add(total);
    count_arithmetic(frame);
    if (open_.size() > 1) {
      Frame& parent = open_[open_.size() - 2];
      ++parent.children;
      parent.of_children.add(total);
      parent.holds_arithmetic |= frame.holds_arithmetic;
      parent.last_child = id;
      parent.last_child_self = self;
      if (traits_[id].is_runtime) parent.launched += gpu_time_of(frame.span.correlation);
    }
    open_.pop_back();
  }

  using Launch = std::pair<std::uint32_t, Nanoseconds>;

  const Recording& recording_;
  std::vector<Arithmetic> arithmetic_;
  std::vector<Traits> traits_;
  std::vector<Tally> tallies_;
  std::vector<Launch> launches_;
  std::vector<Frame> open_;
  std::deque<Allocation>::const_iterator cursor_ = recording_.allocations.begin();
};

}  // namespace

CallTotals total_calls(Recording& recording) {
  CallTree tree{recording};
  for (auto& [name, spans] : recording.threads) tree.walk(spans);
  return tree.totals();
}

}  // namespace trainsitter

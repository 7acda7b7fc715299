#include "present/view/charts.hpp"

#include <cmath>

#include "base/error.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "present/view/headline.hpp"

namespace trainsitter {
namespace {

constexpr double gibibyte = 1 << 30;

// Of many, the two that are furthest out and a usual one.
std::vector<std::pair<const NodeObservations*, std::string>> nodes_to_draw(const RunView& run, Gauge gauge) {
  constexpr std::size_t most = 6;
  const std::vector<NodeObservations>& nodes = run.observations.nodes;
  std::vector<std::pair<const NodeObservations*, std::string>> drawn;
  drawn.reserve(nodes.size());
  for (const NodeObservations& node : nodes) drawn.emplace_back(&node, "");
  if (drawn.size() <= most) return drawn;
  std::ranges::stable_sort(drawn, {}, [&](const auto& one) {
    return run.diagnosis.nodes[static_cast<std::size_t>(one.first - nodes.data())].usual[gauge];
  });
  return {{drawn[drawn.size() / 2].first, ", the median"},
          {drawn.front().first, ", the lowest"},
          {drawn.back().first, ", the highest"}};
}

// A run, or one of its trials.
struct Subject {
  const TrainingCurves* curves;
  const Progress* progress;
  std::optional<Time> began;
  std::optional<DrawnRun> among_others;
};

std::vector<Subject> subjects_of(std::span<const RunView> runs) {
  std::vector<Subject> subjects;
  for (const RunView& run : runs) {
    if (run.drawn.empty()) subjects.push_back({&run.curves, &run.verdict.progress, run.began});
    for (const DrawnRun& drawn : run.drawn) {
      const bool is_earlier = drawn.trial && *drawn.trial < run.earlier_trials.size();
      subjects.push_back({is_earlier ? &run.earlier_trials[*drawn.trial] : &run.curves, &run.verdict.progress,
                          drawn.trial ? run.verdict.trials[*drawn.trial].began : run.began, drawn});
    }
  }
  std::ranges::stable_sort(subjects, {},
                           [](const Subject& one) { return one.among_others.value_or(DrawnRun{}).colour; });
  return subjects;
}

class ChartSet {
 public:
  explicit ChartSet(std::span<const RunView> runs) : runs_{runs} {}

  // Returns the chart, or null if there was nothing to draw.
  Chart* add(const Subject& subject, const Chart& blank, const Curve& curve, const std::string& name = "",
             double unit = 1) {
    if (curve.empty()) return nullptr;
    auto chart = std::ranges::find(charts_, blank.title, &Chart::title);
    if (chart == charts_.end()) chart = charts_.insert(chart, blank);
    const auto& drawn = subject.among_others;
    chart->compares = drawn.has_value();
    Line line{drawn ? drawn->label + (name.empty() ? "" : ", " + name) : name, curve.points(),
              drawn ? drawn->colour : chart->lines.size(), subject.began};
    for (Point& point : line.points) point.value /= unit;
    chart->lines.push_back(std::move(line));
    return &*chart;
  }

  Chart* add(const RunView& run, const Chart& blank, const Curve& curve, const std::string& name, double unit) {
    const bool compares = runs_.size() > 1 && !run.drawn.empty();
    return add({.began = run.began, .among_others = compares ? std::optional{run.drawn[0]} : std::nullopt}, blank,
               curve, name, unit);
  }

  void add_nodes(const RunView& run, const char* title, Gauge gauge, double unit, std::optional<double> limit) {
    for (const auto& [node, note] : nodes_to_draw(run, gauge)) {
      Curve curve;
      for (const Moment& moment : node->moments) {
        if (moment[gauge]) curve.add({moment[Gauge::step], moment.end, *moment[gauge]});
      }
      Chart* const chart =
          add(run, {.title = title, .starts_at_zero = true, .is_of_machine = true}, curve, node->name + note, unit);
      if (chart != nullptr && limit) chart->limit = *limit / unit;
    }
  }

  void add_machine(const RunView& run) {
    if (const auto& nodes = run.observations.nodes; !nodes.empty()) {
      add_nodes(run, "GPUs busy, %", Gauge::gpu_busy_percent, 1, 100);
      add_nodes(run, "CPUs", Gauge::cpu_cores, 1, cpu_limit_of(run.diagnosis.nodes[0].usual));
      add_nodes(run, "Memory, GiB", Gauge::private_memory_bytes, gibibyte, nodes[0].surroundings.memory_limit_bytes);
      add_nodes(run, "Input, MiB/s", Gauge::io_read_bytes_per_second, 1 << 20, std::nullopt);
      return;
    }
    const auto add_gauge = [&](const char* title, const std::string& series, const std::string& name, double unit,
                               std::optional<double> limit) {
      const auto curve = run.machine.find(series);
      Chart* const chart =
          curve == run.machine.end()
              ? nullptr
              : add(run, {.title = title, .starts_at_zero = true, .is_of_machine = true}, curve->second, name, unit);
      if (chart != nullptr && limit) chart->limit = std::max(chart->limit.value_or(0), *limit / unit);
    };
    for (const Gpu& gpu : run.verdict.gpus) {
      const std::string prefix = fmt::format("gpu{}/", gpu.id());
      add_gauge("GPU busy, %", prefix + "utilization_percent", gpu.label(), 1, 100);
      add_gauge("GPU memory, GiB", prefix + "memory_bytes", gpu.label(), gibibyte, gpu.memory_total_bytes);
      add_gauge("GPU power, W", prefix + "power_watts", gpu.label(), 1, gpu.power_limit_watts);
    }
    add_gauge("CPUs", "cpu_cores", "", 1, cpu_limit_of(run.diagnosis.usual));
    add_gauge("Memory, GiB", "private_memory_bytes", "", gibibyte, run.observations.surroundings.memory_limit_bytes);
    if (runs_.size() > 1) return;
    add_gauge("Input and output, MiB/s", "io_read_bytes_per_second", "read", 1 << 20, std::nullopt);
    add_gauge("Input and output, MiB/s", "io_write_bytes_per_second", "written", 1 << 20, std::nullopt);
    add_gauge("Free disk, GiB", "disk_free_bytes", "", gibibyte, std::nullopt);
  }

  std::vector<Chart> take() { return std::move(charts_); }

 private:
  std::span<const RunView> runs_;
  std::vector<Chart> charts_;
};

}  // namespace

Scale::Scale(double low, double high, bool is_log)
    : low_{is_log ? std::log10(low) : low}, high_{is_log ? std::log10(high) : high}, is_log_{is_log} {
  if (high_ > low_) return;
  const double margin = std::max(std::abs(low_) / 10, low_ == 0 ? 1 : 1e-300);
  high_ = low_ + margin;
  low_ -= low_ == 0 ? 0 : margin;
}

Scale Scale::fitting(const Chart& chart, bool wants_log) {
  double low = chart.starts_at_zero ? 0 : HUGE_VAL;
  double high = chart.limit.value_or(-HUGE_VAL);
  for (const Line& line : chart.lines) {
    for (const Point& point : line.points) {
      if (!std::isfinite(point.value)) continue;
      low = std::min(low, std::max(point.value, -1e300));
      high = std::max(high, std::min(point.value, 1e300));
    }
  }
  if (low > high) return {0, 1, false};
  if (low > 0 && (wants_log || high > 100 * low)) return {low / 1.2, high * 1.2, true};
  // A value that hardly moves is drawn as level.
  const double margin = std::max((high - low) / 20, std::abs(high) / 200);
  return {low >= 0 ? std::max(0.0, low - margin) : low - margin, high + margin, false};
}

double Scale::place(double value) const {
  return std::clamp(((is_log_ ? std::log10(value) : value) - low_) / (high_ - low_), 0.0, 1.0);
}

double Scale::value_at(double place) const {
  const double value = low_ + place * (high_ - low_);
  return is_log_ ? std::pow(10, value) : value;
}

std::vector<double> Scale::ticks(int most) const {
  const double least_step = (high_ - low_) / most;
  double step = std::pow(10, std::floor(std::log10(least_step)));
  step *= least_step > 5 * step ? 10 : (least_step > 2 * step ? 5 : 2);
  if (is_log_) step = std::ceil(least_step);
  std::vector<double> ticks;
  for (int count = 0; count <= most; ++count) {
    const double tick = (std::ceil(low_ / step) + count) * step;
    if (tick <= high_) ticks.push_back(is_log_ ? std::pow(10, tick) : tick);
  }
  return ticks;
}

std::vector<Chart> charts_of(std::span<const RunView> runs) {
  ChartSet set{runs};
  const std::vector<Subject> subjects = subjects_of(runs);
  const bool compares = subjects.size() > 1;
  for (const Subject& one : subjects) {
    if (const auto& goal = one.progress->goal) set.add(one, {goal->name}, one.curves->goal);
  }
  for (const Subject& one : subjects)
    set.add(one, {"Loss"}, one.curves->loss, !compares && !one.curves->validation_loss.empty() ? "training" : "");
  for (const Subject& one : subjects)
    set.add(one, {compares ? "Validation loss" : "Loss"}, one.curves->validation_loss, compares ? "" : "validation");
  for (const Subject& one : subjects) set.add(one, {"Gradient norm"}, one.curves->grad_norm);
  for (const Subject& one : subjects)
    set.add(one, {.title = "Seconds a step", .starts_at_zero = true}, one.curves->pace);
  for (const Subject& one : subjects) {
    for (const auto& [name, curve] : one.curves->others) set.add(one, {mask_secrets(name)}, curve);
  }
  for (const RunView& run : runs) set.add_machine(run);
  return set.take();
}

std::vector<Mark> marks_of(const RunView& run) {
  std::vector<Mark> marks;
  const std::vector<Point> loss = run.curves.loss.points();
  const auto since_start = [&](std::optional<Time> time) {
    return time && run.began ? std::optional{*time - *run.began} : std::nullopt;
  };
  for (const Finding& finding : findings_of(run)) {
    if (!finding.step || (finding.severity == Severity::info && finding.kind != FindingKind::stall)) continue;
    const auto near = std::ranges::find_if(loss, [&](const Point& point) { return point.index >= finding.step; });
    marks.push_back({finding.step, since_start(finding.time || near == loss.end() ? finding.time : near->time),
                     finding.message, finding.severity});
  }
  for (std::size_t at = 1; at < run.attempts.size(); ++at) {
    const Attempt& attempt = run.attempts[at];
    marks.push_back({attempt.first_reading ? std::optional{attempt.first_reading->index} : std::nullopt,
                     since_start(attempt.started), fmt::format("Restart {}.", at)});
  }
  return marks;
}

std::string short_number(double value) {
  const double size = std::abs(value);
  if (size >= 1e4 && size < 1e12) {
    const int group = static_cast<int>(std::log10(size)) / 3;
    return fmt::format("{:.4g}{}", value / std::pow(1000, group), " kMG"[group]);
  }
  return std::isnan(value) ? "nan" : fmt::format("{:.4g}", value + 0.0);
}

}  // namespace trainsitter

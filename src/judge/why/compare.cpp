#include "judge/why/compare.hpp"

#include <cmath>

#include "base/units.hpp"
#include "judge/why/diagnosis_input.hpp"

namespace trainsitter {
namespace {

std::string count_text(double value) { return fmt::format("{:.3g}", std::round(10 * value) / 10); }

std::string seconds_text(double value) { return format_duration(Seconds{value}); }

struct Yardstick {
  const char* what;
  double least_difference;
  std::string (*text)(double);
};

// clang-format off
constexpr std::pair<Gauge, Yardstick> compared_gauges[] = {
    {Gauge::cpu_cores, {"CPUs used", 0.3, count_text}},
    {Gauge::cpu_throttled_share, {"periods throttled", 0.15, percent_text}},
    {Gauge::other_cpu_cores, {"CPUs used by others", 0.4, count_text}},
    {Gauge::cpu_wait_cores, {"threads waiting for a CPU", 0.3, count_text}},
    {Gauge::busy_threads, {"busy threads", 1.5, count_text}},
    {Gauge::trainers, {"trainer processes", 0.9, count_text}},
    {Gauge::trainer_active_share, {"trainer at work", 0.15, percent_text}},
    {Gauge::loader_workers, {"loader workers", 0.9, count_text}},
    {Gauge::loader_busy_share, {"workers busy", 0.3, percent_text}},
    {Gauge::disk_wait_share, {"waiting for the disk", 0.2, percent_text}},
    {Gauge::private_memory_bytes, {"memory", 256 << 20, format_bytes}},
    {Gauge::memory_pressure_share, {"stalled on memory", 0.1, percent_text}},
    {Gauge::gpu_busy_percent, {"GPUs busy", 10, [](double percent) { return percent_text(percent / 100); }}},
    {Gauge::gpu_clock_share, {"GPU clock, of its top", 0.1, percent_text}},
    {Gauge::gpu_shared_share, {"GPU shared", 0.3, percent_text}},
};
// clang-format on

std::string gpus_text(const Observations& run) {
  return run.gpu_names.empty() ? "none" : fmt::format("{} × {}", run.gpu_names.size(), run.gpu_names[0]);
}

// The part between what they begin and end with alike, with the flag before it.
std::pair<std::string, std::string> differing_words(std::span<const std::string> one,
                                                    std::span<const std::string> other) {
  auto shared = static_cast<std::size_t>(std::ranges::mismatch(one, other).in1 - one.begin());
  while (std::min(one.size(), other.size()) > shared && one.back() == other.back()) {
    one = one.first(one.size() - 1);
    other = other.first(other.size() - 1);
  }
  if (shared > 0 && one[shared - 1].starts_with('-')) --shared;
  const auto text = [&](std::span<const std::string> words) {
    return words.size() > shared ? printable(shell_command(words.subspan(shared)), 60) : "-";
  };
  return {text(one), text(other)};
}

std::vector<Difference> differences_between(const DiagnosisInput& fast, const DiagnosisInput& slow) {
  std::vector<Difference> differences;
  const auto add_figures = [&](const Yardstick& stick, std::optional<double> one, std::optional<double> other) {
    if (one && other && std::abs(*one - *other) >= std::max(stick.least_difference, std::max(*one, *other) / 7))
      differences.push_back({stick.what, stick.text(*one), stick.text(*other)});
  };
  const auto add_texts = [&](const char* what, const std::string& one, const std::string& other) {
    if (one != other) differences.push_back({what, one, other});
  };
  if (!fast.run.host.empty() && !slow.run.host.empty()) {
    const auto [fast_words, slow_words] = differing_words(fast.run.command, slow.run.command);
    if (!fast.run.command.empty() && !slow.run.command.empty()) add_texts("command", fast_words, slow_words);
    add_texts("host", fast.run.host, slow.run.host);
    add_texts("GPUs", gpus_text(fast.run), gpus_text(slow.run));
  }
  if (fast.knows(Gauge::cpus_allowed) && slow.knows(Gauge::cpus_allowed))
    add_figures({"CPU limit", 0.1, count_text}, fast.cpu_limit(), slow.cpu_limit());
  for (const auto& [gauge, stick] : compared_gauges) add_figures(stick, fast.mean[gauge], slow.mean[gauge]);
  const auto startup = [](const DiagnosisInput& input) {
    return input.run.timing.startup.total.transform([](Seconds time) { return time.count(); });
  };
  add_figures({"start-up", 3, seconds_text}, startup(fast), startup(slow));
  add_figures({"saves and evaluations", 0.05, percent_text}, fast.run.timing.pauses.explained_share(),
              slow.run.timing.pauses.explained_share());
  return differences;
}

}  // namespace

Comparison compare_runs(std::span<const Observations, 2> runs, std::span<const Diagnosis, 2> diagnoses) {
  Comparison comparison;
  const bool have_paces = diagnoses[0].step_time > Seconds{0} && diagnoses[1].step_time > Seconds{0};
  if (have_paces && diagnoses[0].step_time > diagnoses[1].step_time) comparison.slower = 0;
  const Diagnosis& slow = diagnoses[comparison.slower];
  const Diagnosis& fast = diagnoses[1 - comparison.slower];
  if (have_paces) comparison.ratio = *slow.step_time / *fast.step_time;
  comparison.differences =
      differences_between({runs[1 - comparison.slower], fast.usual}, {runs[comparison.slower], slow.usual});
  std::ranges::copy_if(slow.findings, std::back_inserter(comparison.findings), [&](const Bottleneck& own) {
    return std::ranges::none_of(fast.findings, [&](const Bottleneck& other) {
      return other.finding.kind == own.finding.kind && other.cost > own.cost - 0.1;
    });
  });
  return comparison;
}

}  // namespace trainsitter

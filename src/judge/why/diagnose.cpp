#include "judge/why/diagnose.hpp"

#include <cmath>

#include "base/units.hpp"
#include "judge/why/across_nodes.hpp"
#include "judge/why/diagnosis_input.hpp"
#include "judge/why/memory_growth.hpp"
#include "judge/why/slow_stretch.hpp"

namespace trainsitter {
namespace {

constexpr Seconds least_seen{3.5};

std::vector<Bottleneck> bottlenecks_in(const DiagnosisInput& input) {
  std::vector<Bottleneck> found;
  if (input.mean.duration < least_seen) return found;
  for (const auto rule :
       {suspect_cpu_quota, suspect_neighbours, suspect_own_threads, suspect_data_loader, suspect_memory_pressure,
        suspect_disk, suspect_gpu_throttle, suspect_gpu_sharing, suspect_straggler}) {
    if (auto bottleneck = rule(input)) found.push_back(std::move(*bottleneck));
  }
  // A straggler's evidence has the line.
  const bool has_straggler = !found.empty() && found.back().finding.kind == FindingKind::straggler;
  if (auto bottleneck = has_straggler ? std::nullopt : suspect_host_code(input))
    found.push_back(std::move(*bottleneck));
  std::ranges::stable_sort(found, std::greater{}, &Bottleneck::cost);
  return found;
}

std::string what_began(FindingKind kind, const DiagnosisInput& input) {
  switch (kind) {
    case FindingKind::cpu_contention:
      return suspect_neighbours(input)
                 ? fmt::format("other processes began taking {} of the CPUs",
                               percent_text(input[Gauge::other_cpu_cores] / input[Gauge::cpus_allowed]))
                 : fmt::format("its busy threads rose to {:.0f}", input[Gauge::busy_threads]);
    case FindingKind::cpu_quota:
      return "it began to run into its CPU limit";
    case FindingKind::data_loader:
      return "data loading fell behind";
    case FindingKind::disk_io:
      return "it began to wait for its disk";
    case FindingKind::memory_pressure:
      return "memory ran short";
    case FindingKind::gpu_throttle:
      return "a GPU began to throttle";
    case FindingKind::gpu_shared:
      return "another process came onto its GPU";
    case FindingKind::host_code:
      return "its own code began to take the time";
    default:
      return "one rank fell behind";
  }
}

Bottleneck slowdown_of(const SlowStretch& stretch, const Observations& run, Seconds training_time) {
  const auto stacks_before = weigh_stacks(run, stretch.before, std::nullopt);
  // Stacks tell what began only if there are some to compare with.
  const auto stacks_during = stacks_before ? weigh_stacks(run, stretch.during, std::nullopt) : std::nullopt;
  const DiagnosisInput before{run, mean_of(stretch.before), true, stacks_during ? &*stacks_before : nullptr};
  const DiagnosisInput during{run, mean_of(stretch.during), true, stacks_during ? &*stacks_during : nullptr};
  std::vector<Bottleneck> causes = bottlenecks_in(during);
  const std::vector<Bottleneck> earlier = bottlenecks_in(before);
  std::erase_if(causes, [&](const Bottleneck& cause) {
    return std::ranges::any_of(earlier, [&](const Bottleneck& old) {
      return old.finding.kind == cause.finding.kind && old.cost > cause.cost - 0.15;
    });
  });
  const double ratio = stretch.step_time_during / stretch.step_time_before;
  const auto from = std::llround(before[Gauge::step]);
  const char* const unit = run.progress.position && !run.progress.position->is_step ? "reading" : "step";
  Bottleneck slowdown =
      bottleneck_of(FindingKind::slowdown, (1 - 1 / ratio) * (stretch.lasts ? 1 : during.mean.duration / training_time),
                    fmt::format("{:.1f}× slower from {} {}{}{}.", ratio, unit, with_commas(from),
                                stretch.lasts ? "" : " to " + with_commas(std::llround(during[Gauge::step])),
                                causes.empty() ? "" : ", when " + what_began(causes[0].finding.kind, during)),
                    fmt::format("{} a {} against {} before, from {}", format_duration(stretch.step_time_during), unit,
                                format_duration(stretch.step_time_before), format_clock(before.mean.end)),
                    causes.empty() ? "Nothing that can be seen from outside changed then. See whether the job changed "
                                     "its batch, sequence length or phase."
                                   : (stretch.lasts ? "See the cause above." : causes[0].finding.advice));
  slowdown.finding.step = from;
  if (!stretch.lasts || causes.empty()) slowdown.finding.severity = Severity::info;
  return slowdown;
}

// What an attempt does after its last step is an exit or a hang, and no part of its training. In a live job that is
// so once it has lasted much longer than the step before.
void leave_out_standstills(std::span<Moment> moments, bool is_live) {
  std::optional<Seconds> step_before;
  for (auto from = moments.begin(); from != moments.end();) {
    const auto step = (*from)[Gauge::step];
    const auto to =
        std::find_if(from + 1, moments.end(), [&](const Moment& moment) { return moment[Gauge::step] != step; });
    const Seconds length = to[-1].end - from->end + from->duration;
    const bool is_last =
        to == moments.end() ? !is_live || length > Seconds{5} + 2 * step_before.value_or(length) : !to->is_training();
    for (; from != to; ++from) {
      if (is_last && step_before) (*from)[Gauge::step].reset();
    }
    step_before = step ? std::optional{length} : std::nullopt;
  }
}

// A job that has not stepped yet is judged by its last minute.
std::vector<Moment> moments_to_judge(const Observations& run) {
  std::vector<Moment> moments;
  std::ranges::copy_if(run.moments, std::back_inserter(moments), &Moment::is_training);
  if (!moments.empty() || run.progress.position) return moments;
  std::ranges::copy_if(run.moments, std::back_inserter(moments),
                       [&](const Moment& moment) { return moment.end > run.moments.back().end - Seconds{60}; });
  return moments;
}

std::string what_sets_the_pace(const DiagnosisInput& input) {
  const std::string cpus = fmt::format("{:.1f} of {:.3g} CPUs", input[Gauge::cpu_cores], input.cpu_limit());
  if (input.gpus_are_fed())
    return fmt::format("The GPUs are {:.0f}% busy, so they set the pace.", input[Gauge::gpu_busy_percent]);
  if (input.has_gpus())
    return fmt::format("The job uses {}{}. What else it waits for cannot be seen from outside.", cpus,
                       input.gpu_clause());
  if (input[Gauge::cpu_cores] >= 0.8 * input.cpu_limit())
    return fmt::format("The job uses no GPU, and keeps {} busy with its own work.", cpus);
  if (input[Gauge::trainer_active_share] >= 0.7)
    return fmt::format("The job uses no GPU, and its own work on {} sets the pace.", cpus);
  return fmt::format("The job uses no GPU and {}. What else it waits for cannot be seen from outside.", cpus);
}

std::vector<std::string> unseen_in(const DiagnosisInput& input) {
  const Observations& run = input.run;
  if (run.moments.empty() && run.host.empty())
    return {
        "CPUs, GPUs, memory and disk, which a log does not show. Finding the cause needs `trainsitter run`, or `why "
        "--pid N` while the job runs."};
  if (run.progress.was_silent_until_the_end())
    return {"any step but the last. Run it with --metrics, or have it log its steps."};
  if (input.mean.duration < least_seen) return {"enough of the training: that takes about 10 s of steps."};
  std::vector<std::string> unseen;
  if (run.surroundings.is_partial)
    unseen.emplace_back("the processes behind srun, ssh or docker. Put `trainsitter node --` before their command.");
  if (!run.progress.position) {
    unseen.emplace_back(run.assumes_training ? "the job's steps, so it is taken to be training. Name its log too."
                                             : "any step, so this is of its last minute, which may be start-up.");
  }
  if (input.stacks == nullptr && !run.stacks.trouble.empty())
    unseen.push_back("which lines take the time. " + run.stacks.trouble);
  if (input.has_gpus() && !input.gpu_busy()) unseen.emplace_back("how busy the job itself keeps its GPUs.");
  if (!input.knows(Gauge::cpu_wait_cores)) unseen.emplace_back("waits for a CPU, which this kernel does not count.");
  if (!input.knows(Gauge::memory_pressure_share))
    unseen.emplace_back("memory and I/O pressure, which this kernel does not report.");
  return unseen;
}

std::optional<Seconds> step_time_of(const Observations& run) {
  const PauseTimes& pauses = run.timing.pauses;
  const bool whole_run_tells =
      !run.is_live && pauses.steps > 0 && (!run.moments.empty() || pauses.stepping > Seconds{10});
  return whole_run_tells ? pauses.stepping / static_cast<double>(pauses.steps) : run.progress.step_time;
}

}  // namespace

Diagnosis diagnose(Observations run) {
  if (!run.nodes.empty()) return diagnose_nodes(std::move(run), diagnose);
  leave_out_standstills(run.moments, run.is_live);
  const std::vector<Moment> moments = moments_to_judge(run);
  const auto stretch = find_slow_stretch(moments);
  const std::span<const Moment> judged = stretch && stretch->lasts ? stretch->during : moments;
  DiagnosisInput input{run, mean_of(judged), run.progress.position || run.assumes_training};
  const auto stacks = weigh_stacks(run, judged, suspect_straggler(input).value_or(Bottleneck{}).rank);
  if (stacks) input.stacks = &*stacks;
  Diagnosis diagnosis{.findings = bottlenecks_in(input),
                      .step_time = step_time_of(run),
                      .usual = input.mean,
                      .unseen = unseen_in(input)};
  if (stacks) diagnosis.profile = stacks->profile;
  std::vector<Bottleneck>& findings = diagnosis.findings;
  for (auto& bottleneck : {suspect_checkpointing(run.timing.pauses), suspect_startup(run)}) {
    if (bottleneck) findings.push_back(*bottleneck);
  }
  // A leak that will end the run comes before anything that only slows it.
  constexpr double reach = 1000;
  if (const auto growth = find_memory_growth(run.moments, run, reach))
    findings.push_back({*growth, growth->severity == Severity::info ? 0.0 : 1.0});
  std::ranges::stable_sort(findings, std::greater{}, &Bottleneck::cost);
  // It is an effect, so it follows the causes.
  if (stretch) findings.push_back(slowdown_of(*stretch, run, mean_of(moments).duration));
  for (const Finding& slowdown : run.slowdowns) findings.push_back({slowdown});
  for (std::int64_t id = 0; Bottleneck & bottleneck : findings) bottleneck.finding.id = ++id;
  if (diagnosis.bottleneck() == nullptr && input.mean.duration >= least_seen && !run.surroundings.is_partial)
    diagnosis.all_clear = what_sets_the_pace(input);
  return diagnosis;
}

std::optional<Finding> clear_bottleneck(Observations run) {
  if (!run.progress.position) return std::nullopt;
  // Unasked, we blame a line only once it has been seen at two times.
  const std::vector<StackRecording>& recordings = run.stacks.recordings;
  const bool is_early = run.is_live && !recordings.empty() && recordings.front().began == recordings.back().began;
  for (const Bottleneck& bottleneck : diagnose(std::move(run)).findings) {
    const FindingKind kind = bottleneck.finding.kind;
    if (is_early && (kind == FindingKind::host_code || kind == FindingKind::data_loader)) break;
    if (is_bottleneck(kind) && bottleneck.cost >= 0.25) return bottleneck.finding;
  }
  return std::nullopt;
}

}  // namespace trainsitter

#include <cmath>

#include "base/text.hpp"
#include "base/units.hpp"
#include "judge/why/diagnosis_input.hpp"

namespace trainsitter {
namespace {

constexpr double least_code_share = 0.2;

// In a step of a millisecond everything is Python, and nothing of it is worth mending.
bool is_worth_mending(const DiagnosisInput& input, double share) {
  const double step = input.mean[Gauge::seconds_per_step].value_or(1);
  return share >= least_code_share && share * step >= 0.002;
}

// What the host does while the GPU works costs nothing.
std::optional<double> cost_of(const DiagnosisInput& input, double share) {
  if (!input.has_gpus()) return share;
  const auto busy = input.gpu_busy();
  if (!busy) return std::nullopt;
  return 1 - *busy >= 0.2 ? std::optional{std::min(share, 1 - *busy)} : std::nullopt;
}

// Saves and evaluations that the output shows, and that the stacks have no name for.
double unnamed_pauses(const DiagnosisInput& input) {
  const StepProfile& profile = input.stacks->profile;
  return std::max(0.0, input.run.timing.pauses.explained_share() - profile.share_of(StepPhase::saving) -
                           profile.share_of(StepPhase::evaluation));
}

// The share of the time in which the trainer sleeps, and nothing else explains it.
double unexplained_sleep(const DiagnosisInput& input) {
  using enum StepPhase;
  const StackEvidence& stacks = *input.stacks;
  // Other frameworks compute in threads of their own.
  if (!stacks.has_torch || !stacks.active_share) return 0;
  double for_ranks = 0;
  for (const auto& [rank, share] : input.mean.rank_waits) for_ranks = std::max(for_ranks, share);
  const StepProfile& profile = stacks.profile;
  // On a GPU another thread runs the backward pass.
  const double for_others = input.has_gpus() ? profile.share_of(backward) + profile.share_of(communication) : for_ranks;
  return 1 - *stacks.active_share - for_others - profile.share_of(data) - profile.share_of(saving) -
         input[Gauge::disk_wait_share];
}

std::string place_text(const Frame& place, const std::string& calls) {
  return describe(place) + (calls.empty() ? "" : ", which calls " + calls);
}

std::string sampled_text(const DiagnosisInput& input, double share) {
  const StepProfile& profile = input.stacks->profile;
  return fmt::format("{} of {} over {}", percent_text(share), counted(profile.samples, "sample"),
                     format_duration(profile.sampled));
}

}  // namespace

std::string hottest_line_clause(const DiagnosisInput& input, std::optional<StepPhase> phase) {
  if (input.stacks == nullptr) return "";
  for (const HotLine& line : input.stacks->profile.hot_lines) {
    if (line.share >= 0.1 && line.phase == phase.value_or(line.phase))
      return fmt::format("; {} of the time goes to {}", percent_text(line.share), place_text(line.place, line.calls));
  }
  return "";
}

Suspicion suspect_own_loading(const DiagnosisInput& input) {
  const double share = input.stacks->own_loading_share;
  const auto cost = cost_of(input, share);
  if (!cost || share < 0.3 || !is_worth_mending(input, share)) return std::nullopt;
  const double each = std::max(1.0, input[Gauge::trainers]);
  const double spare = std::floor(input.cpu_limit() / each) - 1;
  // Workers that mostly wait need few CPUs.
  const double fit = input.stacks->active_share.value_or(1) < 1 - share / 2 ? 8 : spare;
  const double needed = std::ceil(share / std::max(0.05, 1 - share));
  const bool is_held_up = input[Gauge::cpu_throttled_share] >= 0.3 || input[Gauge::disk_wait_share] >= 0.3;
  return bottleneck_of(
      FindingKind::data_loader, *cost * (is_held_up ? 0.3 : 0.9),
      "Data loading: the trainer prepares its batches itself, with no loader workers.",
      "it does so in " + sampled_text(input, share) + hottest_line_clause(input, StepPhase::data) + input.gpu_clause(),
      fit < 1
          ? "No CPU is free for a worker. Ask for more, or prepare the data ahead of time."
          : fmt::format("Use a DataLoader with num_workers={:.0f}{}, or prepare the data ahead of time.",
                        std::clamp(std::min(needed, fit), 1.0, 8.0), input.has_gpus() ? " and pin_memory=True" : ""));
}

Suspicion suspect_host_code(const DiagnosisInput& input) {
  if (input.stacks == nullptr || !input.is_training) return std::nullopt;
  const StackEvidence& stacks = *input.stacks;
  const auto& phases = stacks.profile.phases;
  // Without a framework, Python may be all that the job has to compute with.
  if (!stacks.has_torch && !input.has_gpus() && stacks.profile.share_of(StepPhase::other) >= std::ranges::max(phases))
    return std::nullopt;
  const bool waits = stacks.without_gil && unexplained_sleep(input) >= 0.6 * stacks.without_gil->share &&
                     stacks.without_gil->share > stacks.computing.value_or(HostWork{}).share;
  const std::optional<HostWork>& work = waits ? stacks.without_gil : stacks.computing;
  const double share = work ? work->share - unnamed_pauses(input) : 0;
  const auto cost = cost_of(input, share);
  if (!cost || !is_worth_mending(input, share)) return std::nullopt;
  if (waits && is_one_of(work->calls, {"Queue.get", "Future.result", "Event.wait", "Condition.wait", "Thread.join"})) {
    return bottleneck_of(FindingKind::host_code, *cost * 0.9,
                         fmt::format("Host code: the job waits for another thread or process at {}.",
                                     place_text(work->place, work->calls)),
                         fmt::format("it does so in {}{}", sampled_text(input, work->share), input.gpu_clause()),
                         "Make what it waits for faster, or run more of those side by side.");
  }
  return bottleneck_of(
      FindingKind::host_code, *cost * 0.9,
      fmt::format("Host code: the job {} at {}.", waits ? "waits" : "spends its time",
                  place_text(work->place, work->calls)),
      fmt::format("that {} in {}{}", waits ? "line sleeps or waits for I/O" : "function computes outside the framework",
                  sampled_text(input, work->share), input.gpu_clause()),
      waits ? "Do it less often, or in a background thread."
            : "Do it less often, on whole tensors and not in a Python loop, or in the loader's workers.");
}

}  // namespace trainsitter

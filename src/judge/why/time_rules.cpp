#include <cmath>

#include "base/units.hpp"
#include "judge/why/diagnosis_input.hpp"

namespace trainsitter {
namespace {

std::string_view advice_on(StartupPhase phase) {
  constexpr std::string_view advice[] = {
      "Build the image ahead of time, and use one that the node has cached.",
      "Install the packages into the image or environment once, and not at each start.",
      ("Most of it passes before any output, as a rule in imports. `python -X importtime` shows which; an environment "
       "on a network disk is often why."),
      "Turn on the driver's persistence mode, and check how long the ranks take to find each other.",
      ("If the build has no kernels for this GPU, they are compiled at each start: use a matching build, or keep "
       "CUDA_CACHE_PATH on a lasting disk."),
      ("Keep the compiler's cache between runs: set TORCHINDUCTOR_CACHE_DIR or JAX_COMPILATION_CACHE_DIR to a lasting "
       "folder."),
      "Prepare the data once, store the result, and load that.",
      "Keep the weights on a local disk, as safetensors.",
      "The lines around the longest silence show where; print one before each slow stage to narrow it."};
  return advice[static_cast<std::size_t>(phase)];
}

}  // namespace

Suspicion suspect_startup(const Observations& run) {
  const auto& [total, phases] = run.timing.startup;
  // Importing a framework takes up to about this long.
  constexpr Seconds ordinary{15};
  if (!total || *total < ordinary || phases.empty()) return std::nullopt;
  if (run.progress.was_silent_until_the_end()) return std::nullopt;
  // A bare log may be of a run that goes on.
  const bool goes_on = !run.progress.finished && (run.is_live || run.host.empty());
  // The steps that were timed may be only those of its last attempt or loop.
  const Seconds so_far = std::max(*total + run.timing.pauses.stepping, mean_of(run.moments).duration);
  const double share = *total / (so_far + (goes_on ? run.progress.eta.value_or(Seconds{0}) : Seconds{0}));
  if (share < 0.25) return std::nullopt;
  // What slows the steps slows a start too, so a short one ranks under those.
  const double weight = *total < Seconds{120} ? 0.2 : 1;
  return bottleneck_of(FindingKind::startup, share * weight,
                       fmt::format("Start-up: the first step came after {}.", format_duration(*total)),
                       fmt::format("{} of the run{}; {}", percent_text(share),
                                   goes_on && !run.progress.eta ? " so far" : "", describe(phases)),
                       std::string{advice_on(phases[0].phase)});
}

Suspicion suspect_checkpointing(const PauseTimes& pauses) {
  const double share = pauses.explained_share();
  // One pause says nothing of how often they come.
  if (share < 0.2 || std::max(pauses.saves, pauses.evaluations) < 2) return std::nullopt;
  const bool mostly_saves = pauses.saving >= pauses.evaluating;
  const auto count = static_cast<double>(mostly_saves ? pauses.saves : pauses.evaluations);
  const double every = static_cast<double>(pauses.steps) / count;
  // Often enough to take a twentieth of the time.
  const double wanted = every * 19 * share / std::max(0.01, 1 - share);
  const double digit = std::pow(10, std::floor(std::log10(std::max(wanted, 1.0))));
  return bottleneck_of(
      FindingKind::checkpointing, share,
      fmt::format("{}: {} of the time goes to {}.", mostly_saves ? "Checkpointing" : "Evaluation", percent_text(share),
                  pauses.saves > 0 && pauses.evaluations > 0 ? "saves and evaluations"
                                                             : (mostly_saves ? "saves" : "evaluations")),
      describe(pauses),
      fmt::format("{} every {} steps and not every {}, or {}.", mostly_saves ? "Save" : "Evaluate",
                  with_commas(std::llround(std::ceil(wanted / digit) * digit)), with_commas(std::llround(every)),
                  mostly_saves ? "save in the background or to a faster disk" : "evaluate on fewer samples"));
}

}  // namespace trainsitter

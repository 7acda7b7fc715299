#include "judge/tensors/optimizer_detector.hpp"

#include <fmt/ranges.h>

#include "base/text.hpp"
#include "base/units.hpp"

namespace trainsitter {
namespace {

constexpr std::size_t most_optimizers = 4096;
constexpr std::int64_t least_still_steps = 16;
// A warm-up may hold the rate at 0 for a while, and a loss may give no gradient until a first reward.
constexpr std::int64_t least_idle_steps = 90;
constexpr int least_kept_looks = 4;

std::string listed_parameters(const ParameterNames& names) {
  const std::int64_t more = names.count - std::ssize(names.first);
  return fmt::format("{}{}", fmt::join(names.first, ", "),
                     more > 0 ? fmt::format(" and {} more", with_commas(more)) : "");
}

struct StillnessCause {
  std::string evidence;
  std::string advice;
  std::int64_t least_steps = least_still_steps;
};

StillnessCause cause_of_stillness(const OptimizerLook& look) {
  if (look.with_gradient == 0 && look.without_optimizer.count > 0) {
    return {
        "none has a gradient, while these have and are in no optimizer: " + listed_parameters(look.without_optimizer),
        "Build the optimizer from the model that is trained, after its parameters are last replaced."};
  }
  if (look.with_gradient == 0) {
    return {"none has a gradient at the step",
            "Call backward() before step() and zero_grad() after it, and see that the loss is not detached."};
  }
  if (look.rate == 0.0) {
    return {"the learning rate is 0", "Check the rate, the scheduler's total of steps, and that it is stepped.",
            least_idle_steps};
  }
  if (look.with_nonzero_gradient == 0) {
    return {"every gradient is 0",
            "See that zero_grad() does not come between backward() and step(), and that the loss depends on the model.",
            least_idle_steps};
  }
  return {fmt::format("they have gradients{}, and {} of them are in 16 bits",
                      look.rate ? ", the learning rate is " + format_number(*look.rate) : "", look.in_16_bits),
          look.in_16_bits > 0 ? "The updates are lost to rounding. Keep the weights in float32, and use autocast."
                              : "The updates are too small to change a weight. Raise the learning rate."};
}

}  // namespace

void OptimizerDetector::judge(const OptimizerLook& look) {
  const std::pair key{look.process, look.optimizer};
  if (histories_.size() >= most_optimizers && !histories_.contains(key)) return;
  History& history = histories_.try_emplace(key, book_).first->second;
  const std::optional<double> rate_before = std::exchange(history.rate, look.rate);
  const bool is_warming_up = rate_before && look.rate > rate_before;
  judge_stillness(history, look, is_warming_up);
  judge_clearing(history, look);
  judge_parameters(history, look, is_warming_up);
}

bool OptimizerDetector::another_trains(const OptimizerLook& look) const {
  return !look.is_alone && std::ranges::any_of(histories_, [&](const auto& entry) {
    return entry.first.first == look.process && !entry.second.is_still;
  });
}

void OptimizerDetector::judge_stillness(History& history, const OptimizerLook& look, bool is_warming_up) {
  // A NaN stays as it is, and a loss scaler skips the steps that overflow.
  history.is_still = look.compared > 0 && look.changed == 0 && look.unread == 0 && look.with_broken_gradient == 0;
  if (look.changed > 0) {
    history.still.clear("its weights change again", Severity::info);
    history.moving_rate = std::max(history.moving_rate, look.rate);
  }
  // Such a rate has moved them before, so it is the gradients that have shrunk.
  const bool has_converged = history.moving_rate && look.rate >= *history.moving_rate / 100 && look.in_16_bits == 0 &&
                             look.with_nonzero_gradient > 0;
  if (!history.is_still || !history.still_since) history.still_since = look.step;
  // One of several may be meant to wait, as a discriminator that starts late is.
  if (!history.is_still || is_warming_up || has_converged || another_trains(look)) return;
  StillnessCause cause = cause_of_stillness(look);
  const std::int64_t since = look.earlier_steps + *history.still_since;
  const std::int64_t steps = look.step - *history.still_since;
  // A schedule may end at a rate that moves nothing, but not for as long as the training before it.
  if (steps < cause.least_steps || (look.with_gradient > 0 && steps < since)) return;
  history.still.raise(
      {.kind = FindingKind::not_learning,
       .severity = Severity::warning,
       .step = since,
       .message = fmt::format("{} steps, but no weight has changed since step {}.", look.name, with_commas(since)),
       .evidence = fmt::format("its {} tensors are the same {} steps later; {}", with_commas(look.compared),
                               with_commas(steps), cause.evidence),
       .advice = std::move(cause.advice),
       .from_tensors = true});
}

void OptimizerDetector::judge_clearing(History& history, const OptimizerLook& look) {
  if (!look.kept_gradients) return;
  history.kept_in_a_row = *look.kept_gradients ? history.kept_in_a_row + 1 : 0;
  if (history.kept_in_a_row == 0) history.uncleared.clear("they have been cleared since");
  if (history.kept_in_a_row < least_kept_looks) return;
  history.uncleared.raise(
      {.kind = FindingKind::not_learning,
       .severity = Severity::warning,
       .step = look.earlier_steps + look.step,
       .message = fmt::format("The gradients are not cleared between the steps of {}.", look.name),
       .evidence = fmt::format("at {} looks running, backward() added to gradients that a step had used already",
                               history.kept_in_a_row),
       .advice = "Call this optimizer's zero_grad() after each step().",
       .from_tensors = true});
}

void OptimizerDetector::judge_parameters(History& history, const OptimizerLook& look, bool is_warming_up) {
  const auto name = [&](Incident& incident, const ParameterNames& names, bool is_due, std::string_view what,
                        std::string_view advice) {
    if (names.count == 0) return incident.clear("that is no longer so");
    Finding finding{.kind = FindingKind::untrained_parameters,
                    .severity = Severity::info,
                    .step = look.earlier_steps + look.step,
                    .message = fmt::format("{}: {}.", what, listed_parameters(names)),
                    .evidence = fmt::format("unchanged after {} steps of {}", with_commas(look.step), look.name),
                    .advice = std::string{advice},
                    .from_tensors = true};
    // Another optimizer, fold or attempt may have shown the same.
    const bool is_known =
        std::ranges::any_of(book_.all(), [&](const Finding& one) { return one.message == finding.message; });
    if (is_due && (incident.is_open() || !is_known)) incident.raise(std::move(finding));
  };
  const bool is_due = look.step >= 20 && look.with_broken_gradient == 0 && (!history.is_still || another_trains(look));
  name(history.without_gradient, look.without_gradient, is_due, "These parameters want gradients, but get none",
       "If they should learn, look for an unused layer, a detach() or no_grad(), or reentrant checkpointing of inputs "
       "that need no gradient. Otherwise set requires_grad to False.");
  name(history.without_optimizer, look.without_optimizer, is_due,
       "These parameters get gradients, but are in no optimizer",
       "If they should learn, give them to the optimizer. Otherwise set requires_grad to False, which saves work.");
  name(history.rounded_away, look.rounded_away, is_due && look.step >= 50 && !is_warming_up,
       "These parameters are in 16 bits, and their updates are lost to rounding",
       "If they should learn, keep them in float32, and use autocast.");
}

void OptimizerDetector::begin_attempt() {
  // A restart mends no script, so they stay warnings.
  for (auto& [key, history] : histories_) {
    history.still.clear("the job was restarted");
    history.uncleared.clear("the job was restarted");
  }
  histories_.clear();
}

}  // namespace trainsitter

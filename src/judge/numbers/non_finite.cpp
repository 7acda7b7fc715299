#include "judge/numbers/non_finite.hpp"

#include "base/units.hpp"

namespace trainsitter {
namespace {

constexpr std::int64_t readings_to_clear = 3;
constexpr std::int64_t readings_to_last = 3;

}  // namespace

void NonFiniteDetector::judge(const Reading& reading) {
  if (reading.rewound) {
    loss_.clear("the run went back to " + describe(reading.position), Severity::warning);
    broken_in_a_row_ = 0;
  }
  if (!has_broken_loss(reading)) {
    if (reading.loss) {
      broken_in_a_row_ = 0;
      last_finite_ = reading.loss;
      if (null_.is_open()) null_.clear("a number again at " + describe(reading.position), Severity::info);
    }
    if (reading.grad_norm) judge_gradient(reading);
    if (!loss_.is_open() || !reading.loss) return;
    if (++finite_in_a_row_ == 1) first_finite_ = reading.position;
    if (finite_in_a_row_ == readings_to_clear) {
      loss_.clear(fmt::format("finite again from {}, after {}", describe(first_finite_), counted(broken_, "reading")));
    }
    return;
  }
  ++broken_in_a_row_;
  const std::string where = describe(reading.position);
  if (hides_nan(reading)) {
    raise_loss(reading.position, fmt::format("The loss is NaN at {}, shown as 0.", where),
               fmt::format("loss 0 with gradient norm {} at {}", format_number(*reading.grad_norm), where));
  } else {
    const std::string before =
        last_finite_ ? "the reading before was " + format_number(*last_finite_) : "it was never finite";
    raise_loss(reading.position,
               fmt::format("The loss is {} at {}.", std::isnan(*reading.loss) ? "NaN" : "infinite", where),
               fmt::format("loss {} at {}; {}", format_number(*reading.loss), where, before));
  }
}

void NonFiniteDetector::judge_other_loss(std::string_view field, double value, const Position& position) {
  raise_loss(position, fmt::format("{} is not finite at {}.", field, describe(position)),
             fmt::format("{} {}", field, format_number(value)));
}

void NonFiniteDetector::judge_nulls(std::int64_t first_step) {
  null_.raise({.kind = FindingKind::non_finite,
               .severity = Severity::warning,
               .step = first_step,
               .message = fmt::format("The loss has been null since step {}, which is how many loggers write NaN.",
                                      with_commas(first_step)),
               .evidence = "the steps go on; the last number was " + format_number(last_finite_.value_or(NAN)),
               .advice = "Unless the job has stopped logging it on purpose, go back to a checkpoint from before then.",
               .from_text = true});
}

void NonFiniteDetector::raise_loss(const Position& position, std::string message, std::string evidence) {
  finite_in_a_row_ = 0;
  if (loss_.is_open()) {
    ++broken_;
    return;
  }
  broken_ = 1;
  first_evidence_ = evidence;
  loss_.raise({.kind = FindingKind::non_finite,
               .severity = Severity::critical,
               .step = position.step(),
               .message = std::move(message),
               .evidence = std::move(evidence),
               .advice = last_finite_ ? "Go back to a checkpoint from before it. Lower the learning rate, clip the "
                                        "gradients or use bf16 for fp16, and look at that batch."
                                      : "Look for NaN in the inputs or the initial weights, for batches in which "
                                        "every label is masked, and for fp16 overflow."});
}

void NonFiniteDetector::judge_gradient(const Reading& reading) {
  if (std::isfinite(*reading.grad_norm)) {
    broken_gradients_in_a_row_ = 0;
    ++finite_gradients_;
    if (gradient_.is_open()) gradient_.clear("finite again at " + describe(reading.position));
    return;
  }
  // A loss scaler overflows now and then by design, and many times in a row while it finds its scale at the start.
  const bool lasts = ++broken_gradients_in_a_row_ == (finite_gradients_ > 0 ? 5 : 20);
  if (!lasts && std::exchange(overflow_mentioned_, true)) return;
  const std::string where = describe(reading.position);
  gradient_.raise({.kind = FindingKind::non_finite,
                   .severity = lasts ? Severity::warning : Severity::info,
                   .step = reading.position.step(),
                   .message = lasts ? "The gradient norm stays non-finite, so the weights are probably not changing."
                                    : fmt::format("The gradient norm is not finite at {}{}.", where,
                                                  reading.loss ? ", though the loss is" : ""),
                   .evidence = fmt::format("gradient norm {} in {} up to {}", format_number(*reading.grad_norm),
                                           counted(broken_gradients_in_a_row_, "reading"), where),
                   .advice = lasts ? "Use bf16 for fp16, or lower the learning rate."
                                   : "Now and then this is normal with fp16, which skips such a step."});
}

void NonFiniteDetector::judge_validation(double loss, const Position& position) {
  if (std::isfinite(loss)) {
    if (validation_.is_open()) validation_.clear("finite again at " + describe(position));
  } else if (!validation_.is_open() && !loss_.is_open() && !std::exchange(validation_mentioned_, true)) {
    // Only information, since many jobs write NaN for "not evaluated yet".
    validation_.raise({.kind = FindingKind::non_finite,
                       .severity = Severity::info,
                       .step = position.step(),
                       .message = "The validation loss is not finite.",
                       .evidence = fmt::format("validation loss {} after {}", format_number(loss), describe(position)),
                       .advice = "If it was measured, look for empty validation batches and for fp16 overflow."});
  }
}

std::optional<std::string> NonFiniteDetector::lasting_evidence() const {
  if (broken_in_a_row_ < readings_to_last) return std::nullopt;
  return fmt::format("{}; the last {} are not finite", first_evidence_, counted(broken_in_a_row_, "reading"));
}

}  // namespace trainsitter

#include "judge/tensors/tensor_judge.hpp"

#include "base/text.hpp"
#include "base/units.hpp"

namespace trainsitter {
namespace {

std::string place_of_first_nan(const NanTrace& trace) {
  if (trace.is_in_weights) return fmt::format("The weights are not finite as far as {}.", trace.first_bad);
  if (trace.last_good.empty()) return fmt::format("The input of {} is not finite.", trace.first_bad);
  if (trace.first_bad.empty())
    return fmt::format("The values go bad in or after {}, the last module.", trace.last_good);
  return fmt::format("The values go bad in or after {}, and before {}.", trace.last_good, trace.first_bad);
}

std::string advice_on_first_nan(const NanTrace& trace) {
  if (trace.is_in_weights) {
    return "If they were finite at first, a gradient went bad just after that module. Look there for a root, "
           "logarithm or division at 0.";
  }
  if (trace.last_good.empty()) return "Look for NaN in that batch, and in what is done to it before that module.";
  return trace.first_bad.empty() ? "Look at that module's output, at the loss function and at the labels."
                                 : "Look there for an overflow, and for a root, logarithm or division out of range.";
}

}  // namespace

void TensorJudge::judge(const TensorLooks& looks) {
  for (const OptimizerLook& look : looks.optimizers) optimizers_.judge(look);
  replicas_.judge(looks.replicas);
  for (const NanTrace& trace : looks.traces) judge_trace(trace);
}

// Information, since the series' own finding says how bad it is.
void TensorJudge::judge_trace(const NanTrace& trace) {
  if (trace.last_good.empty() && trace.first_bad.empty()) return;
  // The other ranks see the same a step later, through the shared gradients.
  if (traced_step_ && trace.step >= *traced_step_ && trace.step <= *traced_step_ + 1) return;
  first_nan_.clear(fmt::format("rank {} has shown another place", trace.rank));
  traced_step_ = trace.step;
  first_nan_.raise({.kind = FindingKind::non_finite,
                    .severity = Severity::info,
                    .step = trace.step,
                    .message = place_of_first_nan(trace),
                    .evidence = fmt::format("in the graph of rank {}'s loss at step {}, which is not finite{}",
                                            trace.rank, with_commas(trace.step),
                                            trace.is_in_weights ? "; later modules have finite weights" : ""),
                    .advice = advice_on_first_nan(trace),
                    .from_tensors = true});
}

void TensorJudge::begin_attempt() {
  optimizers_.begin_attempt();
  replicas_.begin_attempt();
  first_nan_.clear("the job was restarted");
  traced_step_.reset();
}

}  // namespace trainsitter

#include "judge/numbers/grad_norm.hpp"

#include "base/units.hpp"

namespace trainsitter {

void GradNormDetector::judge(double norm, const Position& position) {
  if (limits_.grad_norm_warning || limits_.grad_norm_critical) {
    judge_by_limits(norm, position);
  } else if (norm > 0) {  // Some trainers print 0 when they have not measured it.
    judge_by_history(norm, position);
  }
}

void GradNormDetector::judge_by_limits(double norm, const Position& position) {
  const bool critical = limits_.grad_norm_critical && norm > *limits_.grad_norm_critical;
  if (!critical && !(limits_.grad_norm_warning && norm > *limits_.grad_norm_warning)) return note_calm(norm, position);
  calm_in_a_row_ = 0;
  const Severity severity = critical ? Severity::critical : Severity::warning;
  if (incident_.is_open() && incident_.severity() >= severity) return;
  raise(severity, position,
        fmt::format("gradient norm {} at {}, over the limit of {}", format_number(norm), describe(position),
                    format_number(critical ? *limits_.grad_norm_critical : *limits_.grad_norm_warning)));
}

void GradNormDetector::judge_by_history(double norm, const Position& position) {
  constexpr std::size_t readings_needed = 3;
  const bool worth_a_look =
      history_.size() >= readings_needed && norm > 2 * history_.ago(0) && norm > 2 * history_.ago(1);
  const double usual = worth_a_look ? median(history_.last(32)) : 0;
  const double ratio = worth_a_look ? norm / usual : 1;
  if (ratio < std::max(5.0, 2 * widest_ratio_)) {
    high_in_a_row_ = 0;
    widest_ratio_ = std::max({widest_ratio_, ratio, std::exchange(passing_ratio_, 1)});
    history_.push(norm);
    if (++readings_ % 16 == 0) watch_climb(position);
    if (!climbing_) note_calm(norm, position);
    return;
  }
  if (high_in_a_row_++ == 0) high_from_ = position;
  calm_in_a_row_ = 0;
  constexpr std::int64_t readings_to_settle = 128;
  if (high_in_a_row_ == readings_to_settle) {
    history_.clear();
    return incident_.clear(fmt::format("settled near {} by {}", format_number(norm), describe(position)));
  }
  if (incident_.is_open()) return;

  // One hard batch is clipped and forgotten, so a single reading has to be far out.
  const bool steady = history_.size() >= 16 && quantile(history_.last(32), 0.9) < 3 * usual;
  const bool far_out = ratio >= (steady ? 1 : 10) * std::max(20.0, 4 * widest_ratio_);
  passing_ratio_ = far_out || (high_in_a_row_ >= 3 && steady) ? 1 : ratio;
  if (passing_ratio_ > 1) return;
  raise(Severity::warning, high_from_,
        fmt::format("gradient norm {} at {}, {:.3g} times its usual {}", format_number(norm), describe(position), ratio,
                    format_number(usual)));
}

// A norm can also grow out of range without any one reading standing out.
void GradNormDetector::watch_climb(const Position& position) {
  constexpr std::size_t ends = 8;
  if (history_.size() < 4 * ends) return;
  double highest_then = 0;
  double lowest_now = history_.ago(0);
  for (std::size_t age = 0; age < ends; ++age) {
    highest_then = std::max(highest_then, history_.ago(history_.size() - 1 - age));
    lowest_now = std::min(lowest_now, history_.ago(age));
  }
  climbing_ = lowest_now > 30 * highest_then;
  if (!climbing_ || incident_.is_open()) return;
  calm_in_a_row_ = 0;
  raise(Severity::warning, position,
        fmt::format("gradient norm {} at {}, up from {} within {} readings", format_number(history_.ago(0)),
                    describe(position), format_number(highest_then), history_.size()));
}

void GradNormDetector::raise(Severity severity, const Position& from, std::string evidence) {
  incident_.raise({.kind = FindingKind::grad_norm,
                   .severity = severity,
                   .step = from.step(),
                   .message = fmt::format("The gradient norm is out of range at {}.", describe(from)),
                   .evidence = std::move(evidence),
                   .advice = "This often comes before a loss spike. Clip the gradients, or lower the learning rate."});
}

void GradNormDetector::note_calm(double norm, const Position& position) {
  if (incident_.is_open() && ++calm_in_a_row_ == 3) {
    incident_.clear(fmt::format("back to {} at {}", format_number(norm), describe(position)));
  }
}

void GradNormDetector::rewind(const Position& position) {
  incident_.clear("the run went back to " + describe(position));
  history_.clear();
  high_in_a_row_ = 0;
}

}  // namespace trainsitter

#include "judge/numbers/zero_loss.hpp"

#include <cmath>

#include "base/units.hpp"

namespace trainsitter {
namespace {

constexpr double zero_below = 0.001;
constexpr std::int64_t readings_to_stick = 3;

}  // namespace

void ZeroLossDetector::judge(double loss, const Position& position, bool wanders) {
  if (std::abs(loss) >= zero_below) {
    if (incident_.is_open()) {
      // Some objectives are zero until a warm-up ends.
      incident_.clear(fmt::format("{} at {}", format_number(loss), describe(position)),
                      before_.empty() ? Severity::info : Severity::warning);
    }
    for (std::int64_t zero = 0; zero < std::min<std::int64_t>(zeros_in_a_row_, 8); ++zero) before_.push(0);
    passed_zeros_ += others_++ > 0 ? std::min(zeros_in_a_row_, readings_to_stick) : 0;
    zeros_in_a_row_ = 0;
    before_.push(loss);
    return;
  }
  if (zeros_in_a_row_++ == 0) {
    first_zero_ = position;
    largest_zero_ = 0;
  }
  largest_zero_ = std::max(largest_zero_, std::abs(loss));
  if (zeros_in_a_row_ != zeros_beyond_chance() || wanders || !fell_abruptly()) return;
  incident_.raise(
      {.kind = FindingKind::loss_zero,
       .severity = Severity::critical,
       .step = first_zero_.step(),
       .message = fmt::format("The loss is stuck at zero from {}.", describe(first_zero_)),
       .evidence = fmt::format("{} readings under {}, {}", zeros_in_a_row_, zero_below,
                               before_.empty() ? "from the start" : "after " + format_number(before_.ago(0))),
       .advice = "Look for labels that are all masked or cut off, for targets that leak into the inputs, "
                 "and for a NaN that the trainer shows as 0."});
}

// A margin loss is 0 on a batch now and then, and so at times on several running.
std::int64_t ZeroLossDetector::zeros_beyond_chance() const {
  if (passed_zeros_ == 0) return readings_to_stick;
  const double share = static_cast<double>(passed_zeros_) / static_cast<double>(passed_zeros_ + others_);
  return std::max<std::int64_t>(readings_to_stick, std::llround(std::log(1e-9) / std::log(share)));
}

bool ZeroLossDetector::fell_abruptly() const {
  const bool exactly_zero = largest_zero_ == 0;
  // An easy regression gets from its first loss to a tiny one within a few readings.
  if (before_.empty() || (before_.size() < 4 && !exactly_zero)) return exactly_zero;
  const double usual_low = std::min(before_.ago(0), quantile(before_.last(), 0.1));
  return usual_low >= (exactly_zero ? 10 : 50) * zero_below;
}

}  // namespace trainsitter

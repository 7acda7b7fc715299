#include "judge/numbers/rising_loss.hpp"

#include <cmath>
#include <numeric>

#include "base/units.hpp"

namespace trainsitter {
namespace {

constexpr std::size_t readings_in_a_level = 8;

// The slope of their logarithms is below zero by more than its standard error.
bool is_falling(const std::vector<double>& losses) {
  const auto count = static_cast<double>(losses.size());
  double mean = 0;
  for (const double loss : losses) mean += std::log(loss) / count;
  double xx = 0;
  double xy = 0;
  double yy = 0;
  for (double x = -(count - 1) / 2; const double loss : losses) {
    const double y = std::log(loss) - mean;
    xx += x * x;
    xy += x * y;
    yy += y * y;
    ++x;
  }
  return xy < -1e-9 && xy * xy * (count - 1) > xx * yy;
}

}  // namespace

void RisingLossDetector::judge(double loss, const Reading& reading) {
  rises_in_a_row_ = loss > previous_ ? rises_in_a_row_ + 1 : 0;
  previous_ = loss;
  if (on_bar_) {
    readings_in_epoch_ = reading.position.epoch == epoch_ ? readings_in_epoch_ + 1 : 0;
    epoch_ = reading.position.epoch;
  }
  if (!excursion_) {
    if (const auto baseline = spike_baseline(loss, reading)) begin(reading.position, *baseline);
  }
  if (excursion_) return follow(loss, reading.position);
  watch_trend(loss, reading.position, history_.add(loss, reading.position.index));
}

[[gnu::always_inline]] inline std::optional<double> RisingLossDetector::spike_baseline(double loss,
                                                                                       const Reading& reading) {
  if (limits_.spike_factor) {
    const std::size_t count = std::min(limits_.spike_window, history_.size());
    double sum = 0;
    for (std::size_t age = 0; age < count; ++age) sum += history_.recent().ago(age);
    const double mean = sum / static_cast<double>(std::max<std::size_t>(count, 1));
    return count > 0 && loss > *limits_.spike_factor * mean ? std::optional{mean} : std::nullopt;
  }
  if (!history_.is_spike(loss)) return std::nullopt;
  // A bar often shows the mean so far, which is smooth at an epoch's end and as noisy as one batch at its start.
  const bool epoch_begins = on_bar_ && epoch_ && readings_in_epoch_ < 8;
  if (epoch_begins && loss < 2 * history_.start_level()) return std::nullopt;
  // With no counter to go back, a second launch shows only by starting where the first did.
  if (!reading.position.is_step && !reading.position.epoch && history_.is_first_loss(loss)) {
    history_ = {};
    return std::nullopt;
  }
  return std::min(history_.level(), median(history_.recent().last(5)));
}

// A loss can also climb too gently for any one reading to stand out.
void RisingLossDetector::watch_trend(double loss, const Position& position, bool block_closed) {
  constexpr std::int64_t long_climb = 10;
  const auto best = history_.best_level();
  if (!best || (!block_closed && rises_in_a_row_ < long_climb)) return;
  if (block_closed) {
    if (history_.block_level() < 1.15 * *best) last_near_best_ = position;
    high_blocks_ = history_.block_level() > 2 * *best ? high_blocks_ + 1 : 0;
  }
  const bool climbs = rises_in_a_row_ >= long_climb && loss > 1.5 * *best;
  if (!climbs && high_blocks_ < 2) return;
  const double level = climbs ? loss : history_.level();
  if (level - *best < 3 * history_.smallest_rise()) return;
  if (!climbs && std::log(level / *best) < std::log(1.8) + 2.5 * history_.relative_noise()) return;
  begin(last_near_best_, *best);
  excursion_->diverged = true;
  excursion_->peak = loss;
  excursion_->passed_under = std::min(1.5 * *best, (level + *best) / 2);
  report(level, position);
}

void RisingLossDetector::begin(const Position& position, double baseline) {
  const double usual_high = std::ranges::max(history_.recent().last(16));
  excursion_ = {
      .start = position, .baseline = baseline, .passed_under = std::clamp(usual_high, 1.3 * baseline, 2 * baseline)};
  high_blocks_ = 0;
}

void RisingLossDetector::follow(double loss, const Position& position) {
  Excursion& excursion = *excursion_;
  ++excursion.readings;
  excursion.losses.push(loss);
  excursion.peak = std::max(excursion.peak, loss);
  if (excursion.losses.size() >= readings_in_a_level)
    excursion.highest_level = std::max(excursion.highest_level, median(excursion.losses.last(readings_in_a_level)));
  if (excursion.readings == 1 && !excursion.diverged) {
    excursion.passed_under = std::min(excursion.passed_under, (loss + excursion.baseline) / 2);
    return report(loss, position);
  }

  excursion.calm_in_a_row = loss <= excursion.passed_under ? excursion.calm_in_a_row + 1 : 0;
  if (excursion.calm_in_a_row == 1) excursion.calm_from = position;
  constexpr std::int64_t readings_to_settle = 64;
  if (excursion.calm_in_a_row == (excursion.diverged ? 8 : 2)) {
    // What has come and gone three times is a habit of the run, such as a harder task in the mix.
    if (!excursion.diverged) passed_ratios_.push(excursion.peak / excursion.baseline);
    if (passed_ratios_.size() >= 3) history_.tolerate(std::ranges::min(passed_ratios_.last(3)));
    end(fmt::format("back to {} from {}, after a peak of {}", format_number(loss), describe(excursion.calm_from),
                    format_number(excursion.peak)));
  } else if (!excursion.diverged && has_diverged(loss)) {
    excursion.diverged = true;
    report(std::max(loss, median(excursion.losses.last(5))), position);
  } else if (!excursion.diverged && excursion.readings == readings_to_settle) {
    for (const double settled : excursion.losses.last(16)) history_.add(settled, position.index);
    end(fmt::format("settled near {} by {}", format_number(median(excursion.losses.last(16))), describe(position)));
  }
}

bool RisingLossDetector::has_diverged(double loss) const {
  const Excursion& excursion = *excursion_;
  if (rises_in_a_row_ >= 4 && loss > (excursion.readings >= 4 ? 10 : 100) * excursion.baseline) return true;
  constexpr std::int64_t lasting = 10;
  if (excursion.readings < lasting) return false;
  const std::vector<double> losses = excursion.losses.last(lasting);
  const double earlier = median(std::vector(losses.begin(), losses.begin() + lasting / 2));
  const double later = median(std::vector(losses.begin() + lasting / 2, losses.end()));
  const bool recovering = later - excursion.baseline < 0.9 * (earlier - excursion.baseline);
  return later > 1.6 * excursion.baseline && std::ranges::min(losses) > excursion.passed_under && !recovering;
}

bool RisingLossDetector::lasts() const {
  if (!excursion_ || !excursion_->diverged || excursion_->losses.empty()) return false;
  const auto& losses = excursion_->losses;
  if (rises_in_a_row_ >= 4 && losses.ago(0) > 100 * excursion_->baseline) return true;
  constexpr std::size_t least = 32;
  return losses.size() >= least && !is_falling(losses.last(least)) && !is_falling(losses.last()) &&
         median(losses.last(readings_in_a_level)) >= 0.97 * excursion_->highest_level;
}

void RisingLossDetector::report(double loss, const Position& position) {
  const Excursion& excursion = *excursion_;
  const std::string times = fmt::format("{:.3g} times", loss / excursion.baseline);
  if (excursion.diverged) {
    incident_.raise(
        {.kind = FindingKind::divergence,
         .severity = Severity::critical,
         .step = excursion.start.step(),
         .message = fmt::format("The loss has diverged since {}.", describe(excursion.start)),
         .evidence = fmt::format("loss {} by {}, {} its earlier level of {}", format_number(loss), describe(position),
                                 times, format_number(excursion.baseline)),
         .advice = fmt::format("Go back to a checkpoint from before {}, with a lower learning rate, a longer "
                               "warm-up or gradient clipping.",
                               describe(excursion.start))});
    return;
  }
  incident_.raise({.kind = FindingKind::loss_spike,
                   .severity = Severity::warning,
                   .step = position.step(),
                   .message = fmt::format("The loss spiked at {}.", describe(position)),
                   .evidence = fmt::format("loss {}, {} the recent level of {}", format_number(loss), times,
                                           format_number(excursion.baseline)),
                   .advice = "A spike that passes is usually harmless. If they recur, look at those batches, clip the "
                             "gradients or lower the learning rate."});
}

void RisingLossDetector::end(std::string note) {
  incident_.clear(std::move(note), Severity::warning);
  excursion_.reset();
}

void RisingLossDetector::rewind(const Position& position) {
  // Its checkpoint is from after the rise.
  if (excursion_ && excursion_->diverged && position.index > excursion_->start.index + 1 && position.is_step) return;
  if (excursion_) end("the run went back to " + describe(position));
  history_.rewind_to(position.index);
  rises_in_a_row_ = high_blocks_ = 0;
  last_near_best_ = position;
}

}  // namespace trainsitter

#include "judge/numbers/not_learning.hpp"

#include <cmath>
#include <numeric>

#include "base/contains.hpp"
#include "base/units.hpp"

namespace trainsitter {
namespace {

constexpr std::int64_t readings_to_tell = 10;
constexpr std::size_t first_readings = 40;

double mean_of(const std::vector<double>& values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

// The number of classes among which a blind guess has this loss. Almost any loss is near the logarithm of some number,
// so a rare one must fit closely.
std::optional<std::int64_t> classes_guessed(const std::vector<double>& losses) {
  const double level = mean_of(losses);
  const auto [lowest, highest] = std::ranges::minmax(losses);
  const double spread = (highest - lowest) / level;
  constexpr double largest_vocabulary = 13;
  if (level < 0.6 || level > largest_vocabulary) return std::nullopt;
  const std::int64_t classes = std::llround(std::exp(level));
  const auto fits = [&](std::int64_t count, double within) { return std::abs(level / std::log(count) - 1) < within; };
  for (const std::int64_t usual : {2, 3, 5, 10, 100, 1000}) {
    if (fits(usual, 0.004) && spread < 0.04) return usual;
  }
  const bool is_vocabulary = classes >= 10'000 && spread < 0.02;
  return is_vocabulary || (fits(classes, 0.0005) && spread < 0.002) ? std::optional{classes} : std::nullopt;
}

}  // namespace

void NotLearningDetector::judge(const Reading& reading, bool wanders) {
  has_left_chance_ |= wanders;
  if (has_had_gradient_ && has_left_chance_) return;
  if (readings_++ == 0) {
    first_index_ = reading.position.index;
    has_left_chance_ |= reading.position.step() > 1000 || reading.position.epoch > 2;  // Its start is not in this log.
  }
  if (first_.size() < first_readings) first_.push_back(*reading.loss);
  sum_ += *reading.loss;
  recent_.push(*reading.loss);
  if (!has_had_gradient_) judge_gradient(reading);
  if (!has_left_chance_) judge_chance(*reading.loss, reading.position);
}

// By more than its noise explains, since its first few readings or its first many.
bool NotLearningDetector::has_fallen() const {
  double noise = 0;
  for (std::size_t at = 1; at < first_.size(); ++at)
    noise += std::abs(first_[at] - first_[at - 1]) / static_cast<double>(first_.size() - 1);
  return std::ranges::any_of(std::array{5.0, static_cast<double>(first_readings)}, [&](double early) {
    const double later = static_cast<double>(readings_) - early;
    if (later <= 0) return false;
    const double early_sum = std::reduce(first_.begin(), first_.begin() + static_cast<std::ptrdiff_t>(early));
    return early_sum / early - (sum_ - early_sum) / later > 3 * noise * std::sqrt(1 / early + 1 / later) + 1e-9;
  });
}

void NotLearningDetector::judge_gradient(const Reading& reading) {
  if (!reading.grad_norm) return;
  const bool is_due = ++zero_gradients_ % readings_to_tell == 0;
  // Some trainers print 0 when they have not measured it, so the loss must agree.
  has_had_gradient_ = *reading.grad_norm != 0 || (is_due && has_fallen());
  if (has_had_gradient_) return gradient_.withdraw();
  if (!is_due || gradient_.is_open()) return;
  const auto [lowest, highest] = std::ranges::minmax(recent_.last());
  if (highest - lowest > 0.01 * std::abs(highest) && zero_gradients_ < 10 * readings_to_tell) return;
  chance_.withdraw();
  has_left_chance_ = true;
  gradient_.raise({.kind = FindingKind::not_learning,
                   .severity = Severity::warning,
                   .step = reading.position.step(),
                   .message = "The gradient has been exactly 0 from the start, so the weights are not changing.",
                   .evidence = fmt::format("gradient norm 0 in {} up to {}; the loss went from {} to {}",
                                           counted(zero_gradients_, "reading"), describe(reading.position),
                                           format_number(first_[0]), format_number(*reading.loss)),
                   .advice = *reading.loss == 0
                                 ? "Look for labels that are all masked, or for rewards that are all the same within "
                                   "a group, as when every answer is cut off or none can be parsed."
                                 : "Check that the weights were loaded and are not all zero, that they require "
                                   "gradients, and that the loss is not detached from them."});
}

void NotLearningDetector::judge_chance(double loss, const Position& position) {
  if (readings_ < readings_to_tell || (readings_ > 1000 && readings_ % 100 != 0)) return;
  const std::vector<double> losses = recent_.last(readings_to_tell);
  const auto classes = classes_guessed(losses);
  const double start = median(std::vector(first_.begin(), first_.begin() + readings_to_tell / 2));
  // A run may learn its way to that level. One that has collapsed onto it fits it to the last digits.
  const bool is_exact = classes && *classes <= 1000 && std::ranges::all_of(losses, [&](double one) {
                          return std::abs(one / std::log(*classes) - 1) < 0.001;
                        });
  const bool began_there = is_exact ? start < 1.3 * loss : start < 1.03 * loss && !has_fallen();
  if (!classes || !began_there) {
    has_left_chance_ = loss < 0.75 * start || (!classes && mean_of(losses) < 0.97 * chance_level_);
    if (has_left_chance_) chance_.withdraw();
    return;
  }
  // A warm-up may keep it there for a while.
  const std::int64_t steps = position.index - first_index_;
  const bool has_had_time =
      position.is_step
          ? steps >= std::max<std::int64_t>(200, std::min<std::int64_t>(position.total_steps.value_or(0) / 4, 2000))
          : position.epoch >= 3;
  const double slope = mean_of({losses.begin() + readings_to_tell / 2, losses.end()}) / mean_of(losses) - 1;
  if (!has_had_time || chance_.is_open() || slope < -0.002) return;
  chance_level_ = mean_of(losses);
  chance_.raise({.kind = FindingKind::not_learning,
                 .severity = Severity::warning,
                 .step = position.step(),
                 .message = "The loss has stayed at the level of a blind guess.",
                 .evidence = fmt::format("loss {} at first and {} at {}; guessing among {} classes gives {}",
                                         format_number(first_[0]), format_number(loss), describe(position),
                                         with_commas(*classes), format_number(std::log(*classes))),
                 .advice = "Check that the optimizer has the model's parameters and steps, that the labels belong to "
                           "the inputs, and that the learning rate is neither 0 nor far too high."});
}

void NotLearningDetector::judge_part(const Metric& part, double value, const Position& position) {
  auto found = parts_.find(part.name);
  if (found == parts_.end()) found = parts_.emplace(part.name, Part{Incident{*book_}}).first;
  auto& [incident, zeros, has_moved] = found->second;
  has_moved |= value != 0;
  if (has_moved) return incident.withdraw();
  if (++zeros != readings_to_tell) return;
  // Many a part is switched off on purpose.
  const bool is_of_boxes = part.role == MetricRole::box_loss;
  incident.raise({.kind = FindingKind::not_learning,
                  .severity = is_of_boxes ? Severity::warning : Severity::info,
                  .step = position.step(),
                  .message = fmt::format("{} has been exactly 0 from the start.", part.name),
                  .evidence = fmt::format("0 in {} up to {}", counted(zeros, "reading"), describe(position)),
                  .advice = is_of_boxes ? "The model is given no boxes. Check that the class names in the "
                                          "configuration (metainfo) match the annotations, and that those are found."
                                        : "Unless it is switched off on purpose, check its weight and its targets."});
}

}  // namespace trainsitter

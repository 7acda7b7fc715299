#include "judge/numbers/lost_weights.hpp"

#include <re2/re2.h>

#include "base/text.hpp"
#include "base/units.hpp"

namespace trainsitter {

bool tells_of_resume(std::string_view line) {
  static const RE2 words{R"((?i)\b(resum(ed|ing)\b|restored\b|load(ed|ing) (the )?checkpoint\b[^s]{2}))", RE2::Latin1};
  return contains_any(line, {"esum", "estored", "heckpoint"}) && RE2::PartialMatch({line.data(), line.size()}, words);
}

void LostWeightsDetector::judge(double loss, const Reading& reading) {
  const Position& position = reading.position;
  if (!first_) std::tie(first_, first_index_) = std::pair{loss, position.index};
  if (reading.rewound) {
    high_.clear();
    incident_.clear("the run went back to " + describe(position));
    // One that goes back to near its start has begun anew, and rightly has its first loss.
    const bool goes_on = position.is_step && position.index - first_index_ > (last_index_ - first_index_) / 2;
    since_resume_ = goes_on ? std::optional<std::int64_t>{0} : std::nullopt;
    if (!goes_on) before_.clear();
  }
  last_index_ = position.index;
  if (!since_resume_ && high_.empty()) return before_.push(loss);

  const double level = before_.empty() ? loss : median(before_.last());
  // A log that begins with the resume does not show where the run once started.
  const bool knows_start = *first_ > 2 * level;
  const bool is_high = knows_start ? loss > 2 * level && (!high_.empty() || loss > 0.7 * *first_)
                                   : loss > 3 * level && before_.size() <= 2;
  if (!is_high) {
    incident_.clear(fmt::format("back to {} at {}", format_number(loss), describe(position)));
    high_.clear();
    before_.push(loss);
    if (since_resume_ && ++*since_resume_ > 2) since_resume_.reset();
    return;
  }
  since_resume_.reset();
  constexpr std::size_t most = 32;
  if (high_.empty()) jumped_at_ = position;
  if (high_.size() < most) high_.push_back(loss);
  // Without it, the first reading may only have been a mean over too many steps. Learning anew shows in a steep fall.
  const bool learns_anew = high_.size() >= 8 && high_.size() < most && std::ranges::is_sorted(high_, std::greater{}) &&
                           loss < 0.85 * high_[0];
  if (!incident_.is_open() && (knows_start ? high_.size() >= 3 : learns_anew)) raise(position);
}

void LostWeightsDetector::raise(const Position& position) {
  incident_.raise(
      {.kind = FindingKind::divergence,
       .severity = Severity::warning,
       .step = jumped_at_.step(),
       .message =
           fmt::format("The loss jumped back to an untrained level at {}, just after a resume.", describe(jumped_at_)),
       .evidence = fmt::format("loss {} before, {} then, and {} at {}", format_number(median(before_.last())),
                               format_number(high_[0]), format_number(high_.back()), describe(position)),
       .advice = "The weights were not loaded, or were overwritten by the optimizer's own copy. Keep the checkpoint "
                 "from before, and look at the keys that loading reports and at the library versions that wrote it."});
}

}  // namespace trainsitter

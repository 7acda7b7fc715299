#include "model/time_account.hpp"

#include <algorithm>

namespace trainsitter {
namespace {

Seconds step_time_of(const Attempt& attempt) {
  const std::int64_t steps = attempt.last_reading->index - attempt.first_reading->index;
  return steps > 0 ? (attempt.last_reading->time - attempt.first_reading->time) / static_cast<double>(steps)
                   : Seconds{0};
}

// The last step that it did not have to take itself.
std::int64_t base_of(const Attempt& attempt) {
  const std::int64_t before_first = std::max<std::int64_t>(attempt.first_reading->index, 1) - 1;
  return std::min(attempt.resumed_from.value_or(before_first), before_first);
}

}  // namespace

Time end_of_attempt(std::span<const Attempt> attempts, std::size_t at, Time until) {
  if (at + 1 == attempts.size()) return until;
  const Time next = attempts[at + 1].started;
  return attempts[at].requeued ? std::min(next, attempts[at].ended.value_or(next)) : next;
}

std::optional<TimeAccount> account_for(std::span<const Attempt> attempts, Time until) {
  TimeAccount account;
  std::optional<std::int64_t> kept_up_to;  // The lowest step that a later attempt went on from.
  for (std::size_t at = attempts.size(); at-- > 0;) {
    const Attempt& attempt = attempts[at];
    const bool is_last = at + 1 == attempts.size();
    const Time end = end_of_attempt(attempts, at, until);
    if (!is_last) account.queued += attempts[at + 1].started - end;
    if (!attempt.first_reading || !attempt.last_reading) {
      account.startup += end - attempt.started;
      continue;
    }
    const Seconds step_time = step_time_of(attempt);
    const std::int64_t base = base_of(attempt);
    const Time began =
        std::max(attempt.started,
                 attempt.first_reading->time - step_time * static_cast<double>(attempt.first_reading->index - base));
    const bool has_not_failed = is_last && !attempt.failure;
    // A last upload comes after the job's end.
    const Time stopped = has_not_failed ? std::min(end, attempt.ended.value_or(end)) : attempt.last_reading->time;
    const auto lost_steps =
        static_cast<double>(attempt.last_reading->index - kept_up_to.value_or(attempt.last_reading->index));
    const Seconds repeated = std::max(Seconds{0}, std::min(step_time * lost_steps, stopped - began));
    account.startup += began - attempt.started;
    if (!has_not_failed) account.stalled += end - stopped;
    account.repeated += repeated;
    account.productive += stopped - began - repeated;
    kept_up_to = std::min(kept_up_to.value_or(base), base);
  }
  return kept_up_to ? std::optional{account} : std::nullopt;
}

}  // namespace trainsitter

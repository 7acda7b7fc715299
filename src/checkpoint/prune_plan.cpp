#include "checkpoint/prune_plan.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace trainsitter {
namespace {

// Of the checkpoints of one kind with a higher number, the `wanted` that were written last.
class Successors {
 public:
  explicit Successors(std::int64_t wanted) : wanted_{static_cast<std::size_t>(wanted)} {}

  void add(std::size_t at, Time written) {
    if (by_time_.size() == wanted_ && written <= by_time_.begin()->first + jitter) return;
    by_time_.emplace(written, at);
    if (by_time_.size() > wanted_) by_time_.erase(by_time_.begin());
    is_noted_ = false;
  }

  bool empty() const { return by_time_.empty(); }
  bool are_enough() const { return by_time_.size() == wanted_; }
  bool outdo(const CheckpointReport& other) const {
    return are_enough() && by_time_.begin()->first + jitter >= other.written;
  }

  void note_in(std::set<std::size_t>& relied_on) {
    if (std::exchange(is_noted_, true)) return;
    for (const auto& [written, at] : by_time_) relied_on.insert(at);
  }

 private:
  // Times that lie closer than this, as in a copy of a folder, show no order.
  static constexpr Seconds jitter{2};

  std::size_t wanted_;
  std::multimap<Time, std::size_t> by_time_;
  bool is_noted_ = false;
};

std::optional<std::string> reason_to_keep_at_any_age(const PruneCandidate& candidate, const PruneRules& rules,
                                                     Time now) {
  // Far longer than it takes to call a save unfinished, since being wrong here cannot be undone.
  constexpr Seconds may_be_resumed{600};
  const CheckpointReport& checkpoint = candidate.report;
  if (checkpoint.being_written) return "being written";
  if (candidate.pin) return candidate.pin;
  if (rules.keep_every > 0 && !checkpoint.counts_epochs && checkpoint.step && *checkpoint.step % rules.keep_every == 0)
    return "a milestone";
  if (checkpoint.state == CheckpointState::incomplete && now - checkpoint.written < may_be_resumed)
    return "may still be being written";
  return std::nullopt;
}

std::string reason_to_keep(const CheckpointReport& checkpoint, const Successors& successors, std::int64_t keep) {
  if (successors.are_enough()) return "written after those with higher steps";
  if (!successors.empty()) return fmt::format("among the {} newest{}", keep, checkpoint.good ? " good ones" : "");
  return checkpoint.good ? "the newest good one" : "newer than the newest good one";
}

}  // namespace

PrunePlan plan_prune(std::span<const PruneCandidate> series, const PruneRules& rules, Time now) {
  PrunePlan plan{.decisions = std::vector<PruneDecision>(series.size())};
  Successors sound{rules.keep};
  Successors good{rules.keep};
  Successors intact{1};
  for (std::size_t at = series.size(), counted_from = at; at-- > 0;) {
    for (; !series[at].ties_with_next && counted_from > at + 1; --counted_from) {
      const CheckpointReport& later = series[counted_from - 1].report;
      if (later.is_sound()) sound.add(counted_from - 1, later.written);
      if (later.good) good.add(counted_from - 1, later.written);
      if (later.good && later.state == CheckpointState::intact) intact.add(counted_from - 1, later.written);
    }
    const CheckpointReport& checkpoint = series[at].report;
    Successors& successors = checkpoint.good ? good : sound;
    const bool is_intact = checkpoint.good && checkpoint.state == CheckpointState::intact;
    auto reason = successors.outdo(checkpoint) ? reason_to_keep_at_any_age(series[at], rules, now)
                                               : reason_to_keep(checkpoint, successors, rules.keep);
    if (!reason && is_intact && !intact.outdo(checkpoint)) reason = "the newest intact one";
    const std::string flaw =
        checkpoint.is_bad() ? fmt::format("; {}: {}", name_of(checkpoint.state), checkpoint.reason) : "";
    plan.decisions[at] = {checkpoint, reason.has_value(),
                          reason.value_or("older than the newest " + counted(rules.keep, "good one")) + flaw};
    if (reason) continue;
    successors.note_in(plan.relied_on);
    if (is_intact) intact.note_in(plan.relied_on);
  }
  return plan;
}

}  // namespace trainsitter

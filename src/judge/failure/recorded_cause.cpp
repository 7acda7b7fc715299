#include "judge/failure/recorded_cause.hpp"

#include "base/contains.hpp"
#include "judge/failure/mismatched_calls.hpp"

namespace trainsitter {
namespace {

// A launcher may blame a rank that failed a moment later.
std::optional<int> only_rank_without_calls(std::span<const FlightRecord> records) {
  std::set<int> dumped;
  for (const FlightRecord& record : records) {
    if (record.state != RankState::communicates) dumped.insert(record.rank);
  }
  if (records.empty() || std::ssize(dumped) + 1 != records[0].world_size) return std::nullopt;
  int rank = 0;
  while (dumped.contains(rank)) ++rank;
  return rank;
}

std::optional<Failure> cause_of_gloos_abort(const Failure& by_output, std::span<const FlightRecord> records) {
  if (const auto aborted = only_rank_without_calls(records).or_else([&] { return by_output.rank; })) {
    if (auto mismatch = find_mismatch_behind_abort({records, long_wait}, *aborted)) return mismatch;
  }
  if (const auto stuck = find_stuck_ranks(records); stuck && stuck->is_mismatch) return stuck->failure;
  // The rank that aborted may be the one that was right.
  Failure unattributed = by_output;
  unattributed.rank.reset();
  unattributed.node.reset();
  return unattributed;
}

std::optional<Failure> cause_in(std::span<const FlightRecord> records, const Failure& by_output) {
  if (by_output.evidence.contains("op.preamble.length")) return cause_of_gloos_abort(by_output, records);
  // A timeout shows that the wait was too long, however short it was.
  const auto stuck = find_stuck_ranks(records, Seconds{1});
  // Any other error may strike while the ranks wait in peace for one that evaluates.
  const bool explains = stuck && (stuck->is_mismatch || by_output.cause == Cause::collective_timeout);
  return explains ? std::optional{stuck->failure} : std::nullopt;
}

}  // namespace

bool may_be_collectives_fault(const Failure& failure) {
  return contains(std::array{Cause::collective_timeout, Cause::network, Cause::unknown}, failure.cause);
}

std::optional<Failure> recorded_cause(const Failure& by_output, std::span<const FlightRecord> records) {
  auto cause = may_be_collectives_fault(by_output) ? cause_in(records, by_output) : std::nullopt;
  // A mismatch often hangs on one batch or one NaN, which a restart may not meet again.
  if (cause) cause->restart_helps |= by_output.restart_helps;
  return cause;
}

}  // namespace trainsitter

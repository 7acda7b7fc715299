#include "query/flight_records.hpp"

#include "base/text.hpp"
#include "judge/failure/recorded_cause.hpp"
#include "judge/failure/stuck_ranks.hpp"
#include "trace/flight_dump.hpp"

namespace trainsitter {

void add_flight_records(Verdict& verdict, const Path& folder, std::optional<Time> last_output) {
  const std::vector<FlightRecord> records = read_flight_dumps(folder);
  const auto stuck = find_stuck_ranks(records);
  if (!stuck) return;
  // A job takes minutes to die of a timeout. One that wrote on for longer was launched again.
  const Time dumped = std::ranges::max(records, {}, &FlightRecord::dumped).dumped;
  if (last_output > dumped + Seconds{verdict.failure ? 900 : 5} && verdict.progress.position) return;
  if (verdict.failure && !may_be_collectives_fault(*verdict.failure)) {
    verdict.remarks.push_back(fmt::format("By the flight recorder, {}.", stuck->failure.evidence));
    return;
  }
  verdict.failure = stuck->failure;
  verdict.progress.eta.reset();
  std::erase_if(verdict.findings, [](const Finding& one) { return one.kind == FindingKind::stall && !one.cleared; });
  if (!verdict.progress.position) verdict.remarks.clear();
  verdict.remarks.push_back(
      fmt::format("The flight recorder's dumps of {} were read.", counted(std::ssize(records), "rank")));
}

}  // namespace trainsitter

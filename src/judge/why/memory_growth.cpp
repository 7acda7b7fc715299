#include "judge/why/memory_growth.hpp"

#include "base/units.hpp"

namespace trainsitter {
namespace {

struct Floor {
  Time time;
  double bytes;
};

// The lowest of each quarter, so that what comes and goes with a batch or an epoch does not count.
std::vector<Floor> floors_of(std::span<const Moment> moments) {
  constexpr std::size_t quarters = 4;
  const Seconds span = moments.back().end - moments.front().end;
  std::vector<Floor> floors;
  std::size_t last_part = quarters;
  for (const Moment& moment : moments) {
    const auto part = std::min(
        quarters - 1, static_cast<std::size_t>(std::max(0.0, (moment.end - moments.front().end) / span * quarters)));
    const Floor here{moment.end, moment[Gauge::private_memory_bytes].value_or(0)};
    if (std::exchange(last_part, part) != part) floors.push_back(here);
    if (here.bytes < floors.back().bytes) floors.back() = here;
  }
  return floors.size() == quarters ? floors : std::vector<Floor>{};
}

}  // namespace

std::optional<Finding> find_memory_growth(std::span<const Moment> moments, const Observations& run, double reach) {
  const auto trains = [&](const Moment& moment) { return moment.is_training() || run.assumes_training; };
  const auto last = std::find_if(moments.rbegin(), moments.rend(), trains);
  moments = {std::find_if_not(last, moments.rend(), trains).base(), last.base()};
  // Caches fill at first.
  const Time settled = moments.empty() ? Time{} : moments.front().end + (moments.back().end - moments.front().end) / 5;
  while (!moments.empty() && moments.front().end < settled) moments = moments.subspan(1);
  if (moments.size() < 6 || moments.back().end <= moments.front().end || !moments.back()[Gauge::memory_room_bytes])
    return std::nullopt;

  const std::vector<Floor> floors = floors_of(moments);
  if (floors.empty()) return std::nullopt;
  const double growth = floors.back().bytes - floors.front().bytes;
  for (std::size_t at = 1; at < floors.size(); ++at) {
    if (floors[at].bytes - floors[at - 1].bytes < growth / 6) return std::nullopt;
  }
  const Seconds seen = floors.back().time - floors.front().time;
  const double rate = growth / seen.count();
  const double room = *moments.back()[Gauge::memory_room_bytes];
  if (growth < 32 << 20 || room / rate > reach * seen.count()) return std::nullopt;

  const Seconds left{room / rate};
  const bool ends_first = run.progress.finished || (run.progress.eta && *run.progress.eta < left / 2);
  const auto limit = run.surroundings.memory_limit_bytes;
  const std::string when =
      run.is_live
          ? fmt::format(
                "in about {}{}", format_duration(left),
                left < std::chrono::hours{20} ? ", at " + format_clock(moments.back().end + left).substr(0, 5) : "")
          : fmt::format("about {} after its last reading", format_duration(left));
  const auto step = moments.front()[Gauge::step];
  return Finding{
      .kind = FindingKind::memory_growth,
      .severity = ends_first ? Severity::info : Severity::warning,
      .step = step ? std::optional{static_cast<std::int64_t>(*step)} : std::nullopt,
      .message = fmt::format("Memory grows by {} a minute, and at that rate reaches {} {}.", format_bytes(60 * rate),
                             limit ? "its limit of " + format_bytes(*limit) : "the machine's limit", when),
      .evidence = fmt::format("from {} to {} in {}, with {} left{}", format_bytes(floors.front().bytes),
                              format_bytes(floors.back().bytes), format_duration(seen), format_bytes(room),
                              ends_first ? "; a run of this length ends first" : ""),
      .advice =
          "Unless a cache is still filling, look for a list that keeps tensors or batches, such as losses stored "
          "without .item()."};
}

}  // namespace trainsitter

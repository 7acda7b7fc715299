#include "judge/failure/mismatched_calls.hpp"
#include "trace/flight_dump.hpp"

// One input makes three ranks: one with all its calls, one with the first half, and one whose numbers have slipped.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace trainsitter;
  const auto record = parse_flight_dump({reinterpret_cast<const char*>(data), size});
  if (!record) return 0;
  std::array ranks{*record, *record, *record};
  ranks[0].dumped = time_at(1e10);
  ranks[1].rank = 1;
  ranks[1].calls.resize(ranks[1].calls.size() / 2);
  ranks[2].rank = 2;
  for (std::size_t place = 1; place < record->calls.size(); ++place)
    ranks[2].calls[place].number = record->calls[place - 1].number;
  std::ignore = find_stuck_ranks(ranks);
  std::ignore = find_mismatch_behind_abort({std::span{ranks}.subspan(1), long_wait}, 0);
  return 0;
}

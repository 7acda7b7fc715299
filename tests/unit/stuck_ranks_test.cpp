#include "judge/failure/stuck_ranks.hpp"

#include <gmock/gmock.h>

#include "base/text.hpp"

namespace trainsitter {
namespace {

// Each rank's calls as "GROUP NUMBER NAME", with a "+" after one that is over. A rank given as "-" left no dump.
std::optional<Failure> stuck_among(const std::vector<std::string>& ranks, double waited = 60) {
  std::vector<FlightRecord> records;
  for (int rank = 0; rank < std::ssize(ranks); ++rank) {
    if (ranks[rank] == "-") continue;
    FlightRecord& record = records.emplace_back(rank, time_at(waited));
    record.groups = {{"0", {"", {0, 1, 2, 3}}}, {"low", {"", {0, 1}}}, {"high", {"", {2, 3}}}, {"odd", {"", {1, 3}}}};
    for (const std::string_view call : split(ranks[rank], ',')) {
      const auto words = split_at_spaces(call);
      if (words.empty()) continue;
      record.calls.push_back({.group = std::string{words[0]},
                              .number = parse_integer(words[1]).value_or(0),
                              .name = std::string{words[2]},
                              .shape = words.size() > 3 && words[3] != "+" ? std::string{words[3]} : "8",
                              .is_between_two = words[2].contains('-'),
                              .is_over = words.back() == "+"});
    }
  }
  return find_stuck_ranks(records);
}

TEST(StuckRanks, AreThoseAtTheRootAndNoOthers) {
  const std::string sum = "0 7 all_reduce";
  const struct {
    const char* name;
    std::vector<std::string> ranks;
    std::vector<int> want;
    const char* words;
  } cases[] = {
      {"one never came", {sum, sum, "0 6 all_reduce +", sum}, {2}, "never came to all_reduce 7"},
      {"victims of victims", {"low 3 all_reduce", "odd 5 recv:0<-1", "", "high 3 all_reduce"}, {2}, "never came"},
      {"a queued call is no wait", {"low 3 all_reduce, " + sum, "", sum, sum}, {1}, "never came"},
      {"one did not finish",
       {"low 3 all_reduce, " + sum, "low 3 all_reduce +, " + sum, sum, sum},
       {0},
       "never finished"},
      {"one left no dump", {sum, "-", sum, sum}, {1}, "left no dump"},
      {"half the dumps are elsewhere", {sum, sum, "-", "-"}, {}, "left no dump"},
      {"another kind", {sum, "0 7 broadcast", sum, sum}, {1}, "rank 1 called broadcast"},
      {"another size", {sum, sum, sum, sum + " 9"}, {3}, "rank 3 called all_reduce of 9"},
      {"a tie", {sum, sum, "0 7 barrier", "0 7 barrier"}, {}, "called barrier"},
      {"uneven parts are no mismatch",
       {"0 7 all_to_all 1", "0 7 all_to_all 2", "0 7 all_to_all", ""},
       {3},
       "never came"},
      {"another order",
       {"low 3 all_reduce, " + sum, sum + ", low 3 all_reduce", sum, sum},
       {},
       "rank 0 in all_reduce 3"},
      {"all came", {sum, sum, sum, sum}, {}, "ranks 0, 1, 2 and 3 in"}};
  for (const auto& c : cases) {
    const Failure failure = stuck_among(c.ranks).value_or(Failure{});
    EXPECT_EQ(failure.ranks, c.want) << c.name;
    EXPECT_THAT(failure.evidence, testing::HasSubstr(c.words)) << c.name;
  }
}

TEST(StuckRanks, CallsUnderWayAreNoFault) {
  EXPECT_FALSE(stuck_among({"0 7 all_reduce", "0 7 all_reduce", "", ""}, 0.1));
  EXPECT_FALSE(stuck_among({"low 7 all_reduce +", "low 7 all_reduce", "", ""}));
  EXPECT_FALSE(stuck_among({"0 7 all_reduce +", "0 7 all_reduce +", "", ""}));
}

}  // namespace
}  // namespace trainsitter

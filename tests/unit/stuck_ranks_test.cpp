#include "judge/failure/stuck_ranks.hpp"

#include <gmock/gmock.h>

#include "base/text.hpp"
#include "judge/failure/recorded_cause.hpp"
#include "judge/run_judge.hpp"

namespace trainsitter {
namespace {

// Each rank's calls as "GROUP NUMBER NAME", with a "+" after one that is over. A rank given as "-" left no dump.
std::vector<FlightRecord> flight_records(const std::vector<std::string>& ranks, RankState state, double waited = 60) {
  std::vector<FlightRecord> records;
  for (int rank = 0; rank < std::ssize(ranks); ++rank) {
    if (ranks[rank] == "-") continue;
    FlightRecord& record = records.emplace_back(rank, time_at(waited));
    record.groups = {{"0", {"", {0, 1, 2, 3}}}, {"low", {"", {0, 1}}}, {"high", {"", {2, 3}}}, {"odd", {"", {1, 3}}}};
    record.groups["all"] = record.groups["0"];
    record.groups["half"] = record.groups[rank < 2 ? "low" : "high"];
    record.state = state;
    record.world_size = 4;
    for (const std::string_view call : split(ranks[rank], ',')) {
      const auto words = split_at_spaces(call);
      if (words.empty()) continue;
      record.calls.push_back({.group = std::string{words[0]},
                              .number = parse_integer(words[1]).value_or(0),
                              .name = std::string{words[2]},
                              .size = words.size() > 3 && words[3] != "+" ? std::string{words[3]} : "8",
                              .is_between_two = words[2].contains('-'),
                              .is_over = words.back() == "+"});
    }
  }
  return records;
}

std::optional<Failure> stuck_among(const std::vector<std::string>& ranks, double waited = 60) {
  const auto stuck = find_stuck_ranks(flight_records(ranks, RankState::unknown, waited));
  return stuck ? std::optional{stuck->failure} : std::nullopt;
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
      {"another order of like groups", {sum, "all 2 barrier", sum, sum}, {1}, "rank 1 in barrier 2"},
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

TEST(StuckRanks, OnlyRanksThatAreBlockedInAMismatchAreAProof) {
  using enum RankState;
  const std::string sum = "0 7 all_reduce";
  const std::string odd = "0 7 broadcast";
  const std::string both = sum + ", all 2 barrier";
  const struct {
    const char* name;
    std::vector<std::string> ranks;
    RankState state;
    bool is_proof;
    double waited = 60;
  } cases[] = {{"another kind", {sum, odd, sum, sum}, stays, true},
               {"another size", {sum, sum + " 9", sum, sum}, waits, true},
               {"the root of a broadcast waits one call later", {odd + " +, 0 8 barrier", sum, sum, sum}, stays, true},
               {"another order", {sum, "all 2 barrier", sum, sum}, waits, true},
               {"not for long yet", {sum, odd, sum, sum}, waits, false, 2},
               {"they do not wait for it", {sum, odd, sum, sum}, computes, false},
               {"nobody saw their threads", {sum, odd, sum, sum}, unknown, false},
               {"one is still to come", {sum, odd, sum, ""}, waits, false},
               {"a barrier while one is elsewhere", {"", sum, sum, sum}, stays, false},
               {"all in one call", {sum, sum, sum, sum}, waits, false},
               {"both calls are made, in another order", {both, "all 2 barrier, " + sum, both, both}, waits, false},
               {"they may be asleep beside their calls", {sum, "all 2 barrier", sum, sum}, stays, false},
               {"two groups of one name",
                {"half 1 barrier", "half 1 barrier", "half 1 all_reduce", "half 1 all_reduce"},
                waits,
                false},
               {"a batch of uneven parts",
                {sum + ", " + sum, sum + " 9, " + sum, sum + ", " + sum, sum + ", " + sum},
                waits,
                false},
               {"sends may have shifted the numbers", {"0 6 send:0->1 +, " + odd, sum, sum, sum}, waits, false},
               {"calls have differed before, to no harm",
                {"0 6 barrier +, " + odd, "0 6 all_reduce +, " + sum, sum, sum},
                waits,
                false}};
  for (const auto& c : cases) {
    const auto stuck = find_stuck_ranks(flight_records(c.ranks, c.state, c.waited));
    EXPECT_EQ(stuck && stuck->is_proof, c.is_proof) << c.name;
  }
}

TEST(StuckRanks, NoRankIsNamedInDoubt) {
  const std::string sum = "0 7 all_reduce";
  const auto named_with = [&](RankState second) {
    auto records = flight_records({sum, "", "", sum}, RankState::stays);
    records[1].state = second;
    return find_stuck_ranks(records).value_or(StuckRanks{}).failure.ranks;
  };
  EXPECT_THAT(named_with(RankState::computes), testing::ElementsAre(1, 2));
  EXPECT_THAT(named_with(RankState::waits), testing::ElementsAre(2)) << "it waits in a receive that is not recorded";
  EXPECT_THAT(named_with(RankState::communicates), testing::IsEmpty());
  EXPECT_FALSE(find_stuck_ranks(flight_records({"0 7 broadcast +", "0 7 broadcast 9 +", "", ""}, RankState::stays)));
}

TEST(RecordedCause, GloosAbortIsPutDownToTheOddSize) {
  const std::string sum = "0 7 all_reduce";
  const Failure abort{.cause = Cause::collective_timeout, .rank = 1, .evidence = "op.preamble.length <= op.nbytes"};
  const auto named = [&](const std::vector<std::string>& ranks) {
    return recorded_cause(abort, flight_records(ranks, RankState::failed, 0)).value_or(abort).rank;
  };
  EXPECT_EQ(named({sum + " +", "-", sum, sum}), 1);
  EXPECT_EQ(named({sum, "-", sum + " 100 +", "-"}), 2) << "the one that aborted was right";
  EXPECT_EQ(named({"-", "-", sum, "-"}), std::nullopt);
  EXPECT_EQ(named({sum, "-", sum, "-"}), std::nullopt) << "rank 3 may have sent too much";
  EXPECT_EQ(named({"-", sum, sum, sum}), 0) << "the launcher blamed another";
  EXPECT_EQ(named({"0 7 all_gather", "-", "0 7 all_gather 100", "0 7 all_gather"}), 2);
  EXPECT_EQ(named({}), std::nullopt);
}

TEST(RecordedCause, AWaitExplainsOnlyATimeout) {
  const auto records = flight_records({"", "0 7 barrier", "0 7 barrier", "0 7 barrier"}, RankState::stays);
  EXPECT_EQ(recorded_cause({.cause = Cause::collective_timeout, .rank = 2}, records).value_or(Failure{}).rank, 0);
  EXPECT_FALSE(recorded_cause({.cause = Cause::network, .rank = 2}, records));
  EXPECT_FALSE(recorded_cause({.cause = Cause::gpu_oom, .rank = 2}, records));
}

TEST(RunJudge, AMismatchIsAHangAtOnceAndOnlyUntilTheNextStep) {
  const std::string sum = "0 7 all_reduce";
  RunJudge judge{{}};
  RunSnapshot run{.time = time_at(108),
                  .training = {.progress = {.position = Position{.index = 9, .is_step = true}},
                               .has_stepped = true,
                               .last_progress = time_at(100)},
                  .flight_records = flight_records({sum, "0 7 broadcast", sum, sum}, RankState::waits)};
  judge.judge(run);
  EXPECT_TRUE(judge.judgement().hang);
  EXPECT_EQ(judge.judgement().stuck_ranks.value_or(Failure{}).rank, 1);
  EXPECT_THAT(judge.judgement().findings.at(0).evidence, testing::HasSubstr("rank 1 called broadcast"));

  run.flight_records.reset();
  run.training.last_progress = time_at(109);
  run.time = time_at(130);
  judge.judge(run);
  EXPECT_FALSE(judge.judgement().hang);
  EXPECT_FALSE(judge.judgement().stuck_ranks);
}

}  // namespace
}  // namespace trainsitter

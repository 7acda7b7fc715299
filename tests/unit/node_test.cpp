#include <gmock/gmock.h>

#include "judge/deadline.hpp"
#include "judge/node_roster.hpp"
#include "judge/why/diagnose.hpp"
#include "notify/metrics/metrics_server.hpp"
#include "scheduler/scontrol.hpp"
#include "store/node_files.hpp"
#include "support/scratch_folder.hpp"

namespace trainsitter {
namespace {

NodeReport report_from(int node, int sequence) {
  return {.name = fmt::format("n{}", node),
          .sampler = node,
          .sequence = sequence,
          .attempt = 1,
          .nodes_expected = 2,
          .ranks = {node - 1}};
}

TEST(NodeRoster, TellsOfANodeWhoseReportStopsChanging) {
  NodeRoster roster;
  const FindingBook& book = roster.book();
  const auto run_until = [&](int from, int to, bool second_reports) {
    for (int second = from; second < to; ++second) {
      roster.take(report_from(1, second), time_at(second));
      roster.take(report_from(2, second_reports ? second : from - 1), time_at(second));
      roster.judge(time_at(second));
    }
  };
  run_until(0, 500, true);
  run_until(500, 560, false);
  EXPECT_TRUE(book.all().empty());
  run_until(500, 600, false);
  ASSERT_EQ(book.all().size(), 1);
  EXPECT_EQ(book.all()[0].message, "Node n2 has stopped reporting.");
  EXPECT_EQ(roster.nodes(time_at(600))[1].state, NodeState::silent);
  run_until(600, 601, true);
  EXPECT_TRUE(book.all()[0].cleared);
}

TEST(NodeRoster, MissesANodeThatNeverReportedButNotOneThatHasEnded) {
  for (const bool has_ended : {true, false}) {
    NodeRoster roster;
    const FindingBook& book = roster.book();
    NodeReport last = report_from(2, 0);
    last.ended = true;
    if (has_ended) roster.take(last, time_at(0));
    for (int second = 0; second < 500; ++second) {
      roster.take(report_from(1, second), time_at(second));
      roster.judge(time_at(second));
    }
    EXPECT_EQ(book.all().empty(), has_ended);
    EXPECT_EQ(roster.covers_job(), has_ended);
  }
}

TEST(NodeRoster, IsOnlyAsQuietAsItsBusiestNode) {
  const struct {
    const char* name;
    std::int64_t look;
    Activity kind;
    double heard_at;
    Activity want;
  } cases[] = {
      {"both idle", 5, Activity::idle, 100, Activity::idle},
      {"one works", 5, Activity::working, 100, Activity::working},
      {"one tells of an earlier silence", 4, Activity::idle, 100, Activity::working},
      {"one is late", 5, Activity::idle, 80, Activity::working},
      {"one is silent", 5, Activity::idle, 0, Activity::unseen},
  };
  for (const auto& c : cases) {
    NodeRoster roster;
    NodeReport first = report_from(1, 1);
    NodeReport second = report_from(2, 1);
    std::tie(first.look, first.quiet) = std::pair{5, Quiet{Seconds{30}, Activity::idle}};
    std::tie(second.look, second.quiet) = std::pair{c.look, Quiet{Seconds{30}, c.kind}};
    roster.take(first, time_at(100));
    roster.take(second, time_at(c.heard_at));
    EXPECT_EQ(roster.quiet(5, time_at(100)).kind, c.want) << c.name;
  }
}

TEST(NodeRoster, TasksThatOutliveTheirSamplerAreUnseen) {
  for (const bool leaves_tasks : {true, false}) {
    NodeRoster roster;
    NodeReport first = report_from(1, 1);
    NodeReport second = report_from(2, 1);
    std::tie(first.look, first.quiet) = std::pair{5, Quiet{Seconds{30}, Activity::idle}};
    std::tie(second.ended, second.leaves_tasks) = std::pair{true, leaves_tasks};
    roster.take(first, time_at(100));
    roster.take(second, time_at(100));
    EXPECT_EQ(roster.quiet(5, time_at(100)).kind, leaves_tasks ? Activity::unseen : Activity::idle);
  }
}

TEST(NodeRoster, AnOutOfMemoryKillOnAnyNodeCounts) {
  NodeRoster roster;
  NodeReport second = report_from(2, 1);
  roster.take(report_from(1, 1), time_at(0));
  EXPECT_EQ(roster.oom_killed(), std::nullopt);
  second.oom_killed = true;
  roster.take(second, time_at(0));
  EXPECT_EQ(roster.oom_killed(), true);
}

TEST(Nodes, TheStragglerIsNamedAfterWhatSlowsItsNode) {
  Observations run{.progress = {.position = Position{.index = 60, .is_step = true}}, .is_live = true, .host = "n1"};
  for (int rank = 0; rank < 3; ++rank) {
    Moment moment{.end = time_at(60), .duration = Seconds{60}, .rank_waits = {{rank, rank == 2 ? 0.05 : 0.9}}};
    moment[Gauge::step] = 60;
    moment[Gauge::cpu_cores] = 1;
    moment[Gauge::cpus_allowed] = 8;
    moment[Gauge::gpu_slowed_share] = rank == 2 ? 1 : 0;
    run.nodes.push_back({fmt::format("n{}", rank + 1), {rank}, {moment}});
  }
  const Diagnosis diagnosis = diagnose(run);
  ASSERT_EQ(diagnosis.findings.size(), 2);
  EXPECT_THAT(diagnosis.findings[0].finding.message, testing::StartsWith("On n3: GPU throttling"));
  EXPECT_EQ(diagnosis.findings[1].finding.message, "Straggler: the other ranks wait for rank 2 on n3.");
}

TEST(Nodes, SeriesAreOnTheSupervisorsClock) {
  const ScratchFolder run;
  const Path folder = node_folder(run.path(), "n1");
  std::filesystem::create_directories(folder);
  ASSERT_TRUE(write_node_report(run.path(), report_from(1, 1)));
  SeriesWriter writer{folder, "n1", time_at(5000)};
  writer.set_clock_offset(Seconds{-4000});
  for (int second = 1; second <= 3000; ++second) {
    Moment moment{.end = time_at(5000 + second)};
    moment[Gauge::cpu_cores] = second <= 1500 ? 1 : 3;
    write_moment(writer, moment, time_at(5000));
  }
  writer.flush();
  const std::vector<Moment> moments = NodeSeries{run.path(), time_at(1000)}.poll().at(0).moments;
  EXPECT_EQ(moments.back().end, time_at(4000));
  EXPECT_NEAR(*mean_of(moments)[Gauge::cpu_cores], 2, 1e-6);
}

TEST(Deadline, NeedsAPaceAndAClearMiss) {
  const struct {
    const char* name;
    double trained, eta, left;
    bool want;
  } cases[] = {
      {"fits", 900, 3000, 3600, false},
      {"does not fit", 900, 4000, 3600, true},
      {"the first steps", 20, 90000, 3600, false},
      {"close, and early", 400, 90000, 86400, false},
      {"far, and early", 400, 200000, 86400, true},
  };
  for (const auto& c : cases) {
    FindingBook book;
    DeadlineDetector{book}.judge(
        {{.position = Position{}, .eta = Seconds{c.eta}}, Seconds{c.trained}, Seconds{c.left}});
    EXPECT_EQ(!book.all().empty(), c.want) << c.name;
  }
}

TEST(Slurm, TimesAreReadAsLengths) {
  const auto left = [](const char* times) {
    return parse_slurm_job(fmt::format("JobState=RUNNING\n   {}", times))->time_left;
  };
  EXPECT_EQ(left("RunTime=01:00:30 TimeLimit=2-00:00:00"), Seconds{47 * 3600 - 30});
  EXPECT_EQ(left("RunTime=00:00:30 TimeLimit=UNLIMITED"), std::nullopt);
  EXPECT_EQ(left("RunTime=INVALID TimeLimit=00:10:00"), std::nullopt);
  EXPECT_FALSE(parse_slurm_job(std::string{"slurm_load_jobs error"}));
}

TEST(Listen, IsOnLoopbackUnlessAHostIsNamed) {
  for (const auto& [text, want] : {std::pair{"9464", "127.0.0.1:9464"},
                                   {":9464", "127.0.0.1:9464"},
                                   {"0.0.0.0:80", "0.0.0.0:80"},
                                   {"[::1]:80", "[::1]:80"}})
    EXPECT_EQ(parse_listen_address(text)->text(), want);
  for (const char* text : {"", "localhost", "70000", "::1", "http://a:1"})
    EXPECT_FALSE(parse_listen_address(text)) << text;
}

}  // namespace
}  // namespace trainsitter

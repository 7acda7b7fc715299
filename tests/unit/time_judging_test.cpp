#include <gmock/gmock.h>

#include "control/orphan_processes.hpp"
#include "judge/disk.hpp"
#include "judge/source_judge.hpp"

namespace trainsitter {
namespace {

// A live job whose clock the test moves.
struct ClockedJob {
  explicit ClockedJob(const Limits& limits = {}) : judge{limits} { judge.go_live(now); }

  void take_steps(int count, double seconds_each, bool rewound = false) {
    for (int taken = 0; taken < count; ++taken) {
      now += Seconds{seconds_each};
      judge.set_now(now);
      const Position position{.index = ++step, .is_step = true, .total_steps = 1000, .remaining = 1000 - step};
      judge.on_reading(
          {.position = position, .loss = 10.0 - step / 200.0, .time = now, .rewound = rewound && taken == 0});
    }
  }

  void wait(double seconds) { judge.judge_silence(now += Seconds{seconds}); }

  std::optional<Severity> worst(FindingKind kind) const {
    std::optional<Severity> found;
    for (const Finding& finding : judge.book().all()) {
      if (finding.kind == kind) found = std::max(found, std::optional{finding.severity});
    }
    return found;
  }

  Time now = time_at(1e9);
  int step = 0;
  SourceJudge judge;
};

TEST(Stall, ComesWithinThirtySecondsForAJobThatStepsEachSecond) {
  ClockedJob job;
  job.take_steps(10, 1);
  job.wait(15);
  EXPECT_EQ(job.worst(FindingKind::stall), std::nullopt);
  job.judge.on_text("heartbeat", std::nullopt);
  job.wait(10);
  EXPECT_EQ(job.worst(FindingKind::stall), Severity::warning);
  job.take_steps(1, 1);
  EXPECT_EQ(job.worst(FindingKind::stall), Severity::info);
}

TEST(Stall, AllowsForThePaceAndThePausesThatTheJobHasShown) {
  ClockedJob slow;
  slow.take_steps(5, 200);
  slow.wait(900);
  EXPECT_EQ(slow.worst(FindingKind::stall), std::nullopt);

  ClockedJob evaluating;
  evaluating.take_steps(20, 1);
  evaluating.take_steps(1, 120);
  evaluating.take_steps(100, 1);
  evaluating.wait(150);
  EXPECT_EQ(evaluating.worst(FindingKind::stall), std::nullopt);
}

TEST(Stall, StartUpHasHalfAnHourAndTeachesNothing) {
  ClockedJob job;
  job.wait(1700);
  EXPECT_EQ(job.worst(FindingKind::stall), std::nullopt);
  job.take_steps(10, 1);
  job.wait(30);
  EXPECT_EQ(job.worst(FindingKind::stall), Severity::warning);
}

TEST(Stall, NotAfterTheLastStepNorWithinAFixedLimit) {
  ClockedJob finished;
  finished.take_steps(1000, 1);
  finished.wait(5000);
  EXPECT_EQ(finished.worst(FindingKind::stall), std::nullopt);

  ClockedJob fixed{{.stall_timeout = Seconds{600}}};
  fixed.take_steps(10, 1);
  fixed.wait(599);
  EXPECT_EQ(fixed.worst(FindingKind::stall), std::nullopt);
  fixed.wait(2);
  EXPECT_EQ(fixed.worst(FindingKind::stall), Severity::warning);
}

TEST(Pace, ASlowdownMustLast) {
  ClockedJob job;
  job.take_steps(100, 1);
  job.take_steps(3, 10);
  job.take_steps(50, 1);
  EXPECT_EQ(job.worst(FindingKind::slowdown), std::nullopt);
  job.take_steps(30, 2);
  EXPECT_EQ(job.worst(FindingKind::slowdown), Severity::warning);
  job.take_steps(30, 1);
  EXPECT_EQ(job.worst(FindingKind::slowdown), Severity::info);
}

TEST(Pace, TheEtaIsRecentAndRightAfterAResume) {
  ClockedJob job;
  job.take_steps(300, 1);
  job.take_steps(100, 2);
  EXPECT_EQ(job.judge.progress().eta, Seconds{1200});
  job.now += Seconds{86400};
  job.step = 350;
  job.take_steps(2, 2, true);
  EXPECT_EQ(job.judge.progress().eta, Seconds{2 * 648});
}

TEST(Pace, AGrossSlowdownIsToldSoon) {
  ClockedJob job;
  job.take_steps(50, 10);
  job.take_steps(4, 600);
  EXPECT_EQ(job.worst(FindingKind::slowdown), Severity::warning);
  EXPECT_EQ(job.judge.progress().eta, Seconds{600 * 946});
}

TEST(Disk, WarnsUnlessAmpleSpaceRemains) {
  constexpr std::uint64_t gib = 1 << 30;
  const struct {
    std::uint64_t used, available;
    std::optional<Severity> want;
  } cases[] = {
      {80, 20, std::nullopt}, {86, 14, Severity::warning}, {93, 7, Severity::critical}, {97'000, 3'000, std::nullopt}};
  for (const auto& c : cases) {
    ClockedJob job;
    const Limits limits;
    DiskDetector{job.judge.book(), limits}.judge({"/data", c.used * gib, c.available * gib});
    EXPECT_EQ(job.worst(FindingKind::disk), c.want) << c.used;
  }
}

TEST(TimeAccounting, SplitsTheWallTime) {
  const Attempt attempts[] = {{.started = time_at(0),
                               .failure = Failure{},
                               .first_reading = StepMark{time_at(11), 1},
                               .last_reading = StepMark{time_at(45), 35}},
                              {.started = time_at(85),
                               .first_reading = StepMark{time_at(96), 31},
                               .last_reading = StepMark{time_at(125), 60},
                               .resumed_from = 30}};
  const auto account = account_for(attempts, time_at(125));
  EXPECT_THAT((std::array{account->productive, account->startup, account->stalled, account->repeated}),
              testing::ElementsAre(Seconds{60}, Seconds{20}, Seconds{40}, Seconds{5}));
}

TEST(TimeAccounting, WhatFollowsTheJobsEndIsNotProductive) {
  const Attempt attempts[] = {{.started = time_at(0),
                               .ended = time_at(20),
                               .first_reading = StepMark{time_at(11), 1},
                               .last_reading = StepMark{time_at(20), 10}}};
  EXPECT_EQ(account_for(attempts, time_at(90))->productive, Seconds{10});
}

TEST(OrphanProcesses, WorkOrStepsKeepARunAlive) {
  const auto lasts = [](double cores, bool steps) {
    OrphanProcesses leftovers{time_at(0)};
    int second = 0;
    while (second < 100 &&
           leftovers.still_train({.time = time_at(second), .processes = 1, .cpu_time = Seconds{cores * second}},
                                 {steps ? std::optional{time_at(std::min(second, 3))} : std::nullopt})) {
      ++second;
    }
    return second;
  };
  EXPECT_EQ(lasts(0.001, false), 5);
  EXPECT_EQ(lasts(1, false), 100);
  EXPECT_EQ(lasts(0, true), 100);
}

TEST(OrphanProcesses, AStepThatIsReadLateIsNotTheDaemons) {
  OrphanProcesses leftovers{time_at(0)};
  EXPECT_TRUE(leftovers.still_train({.time = time_at(1), .processes = 1}, {time_at(1)}));
  EXPECT_FALSE(leftovers.still_train({.time = time_at(7), .processes = 1}, {time_at(1)}));
}

}  // namespace
}  // namespace trainsitter

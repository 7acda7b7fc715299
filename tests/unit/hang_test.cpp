#include <gmock/gmock.h>

#include "judge/hang/look_schedule.hpp"
#include "judge/hang/pause_names.hpp"
#include "judge/hang/whereabouts.hpp"
#include "judge/run_judge.hpp"

namespace trainsitter {
namespace {

constexpr int last_step = 100;
constexpr int never = -1;

// A launcher and two ranks, `second`s after their last step. Before it, that is negative.
struct Scene {
  RunSnapshot& run;
  TreeSnapshot& tree;
  int second;

  ProcessSnapshot& rank(std::size_t number) const { return tree.processes[number + 1]; }
  ThreadSnapshot& main(std::size_t number) const { return rank(number).threads[0]; }
  int stalled() const { return std::max(second, 0); }
  int age() const { return second + last_step; }
  ThreadSnapshot& add_thread(int started = -last_step) const {
    return rank(0).threads.emplace_back(ThreadSnapshot{.id = 50, .started = time_at(last_step + started)});
  }
  ProcessSnapshot& add_child(int pid, int started = -last_step) const {
    return tree.processes.emplace_back(ProcessSnapshot{
        .pid = pid, .parent = 2, .name = "python", .threads = {{.id = pid, .started = time_at(last_step + started)}}});
  }
};

using Scenario = std::function<void(const Scene&)>;

// The seconds from the last step until the stall may be stopped.
int seconds_until_hang(const Scenario& scenario, const Limits& limits = {}) {
  RunJudge judge{limits};
  LookSchedule schedule;
  for (int clock = 1; clock < 5000; clock += clock < last_step + 130 ? 1 : 5) {
    const Time now = time_at(clock);
    RunSnapshot run{.time = now,
                    .training = {.progress = {.position = Position{.index = 100, .is_step = true}},
                                 .has_stepped = true,
                                 .last_progress = time_at(std::min(clock, last_step)),
                                 .usual_interval = Seconds{1}}};
    TreeSnapshot tree{.time = now, .processes = {{.pid = 1, .launches_ranks = true, .threads = {{.id = 1}}}}};
    for (const int rank : {0, 1}) {
      tree.processes.push_back({.pid = rank + 2,
                                .parent = 1,
                                .name = "python",
                                .rank = rank,
                                .world_size = 2,
                                .is_trainer = true,
                                .threads = {{.id = rank + 2}},
                                .stack = {{"main", "train.py", 9}}});
    }
    scenario({run, tree, clock - last_step});
    const auto overdue = is_overdue(run.training, now) ? std::optional{run.training.last_progress} : std::nullopt;
    const LookSchedule::Look look = schedule.take_due(run.training.has_stepped, overdue, now);
    tree.is_close = look == LookSchedule::Look::close;
    if (look != LookSchedule::Look::none) run.processes = std::move(tree);
    judge.judge(run);
    if (judge.judgement().hang) return clock - last_step;
  }
  return never;
}

struct Case {
  const char* name;
  int allowed;
  Scenario scenario;
};

// A hang is found at the first look after the time that is allowed, counted from the first close look.
void expect_each(std::initializer_list<Case> cases) {
  for (const Case& c : cases) {
    const int found = seconds_until_hang(c.scenario);
    if (c.allowed == never || c.allowed == 45) {
      EXPECT_TRUE(c.allowed == never ? found == never : found > 20 && found <= 42) << c.name << ": " << found;
    } else {
      EXPECT_THAT(found, testing::AllOf(testing::Ge(c.allowed), testing::Le(c.allowed + 160))) << c.name;
    }
  }
}

void spin(const Scene& s) { s.main(1).used.cpu_time = Seconds{s.age()}; }

void wait_in_collective(ProcessSnapshot& rank) {
  rank.stack.insert(rank.stack.begin(), {"all_reduce", "/v/site-packages/torch/distributed/distributed_c10d.py", 1});
}

// Rank 0 joins a child that has filled their pipe.
void deadlock(const Scene& s) {
  if (s.second < 0) return;
  s.main(0).wait = Wait::child;
  s.rank(0).channels = {{7, false}, {7, true}};
  ProcessSnapshot& child = s.add_child(9, 0);
  child.channels = {{7, false}, {7, true}};
  child.threads[0].wait = Wait::write;
  child.threads[0].channels = {7};
}

// The pool has replaced a worker, and all its threads wait for the task that was lost with it.
void lose_task(const Scene& s) {
  s.main(0).wait = Wait::lock;
  s.rank(0).channels = {{7, false}, {7, true}};
  s.add_thread().wait = Wait::read;
  s.rank(0).threads.back().channels = {7};
  ProcessSnapshot& worker = s.add_child(9);
  worker.channels = {{7, true}};
  worker.threads[0].wait = Wait::shared_lock;
  s.main(1).wait = Wait::lock;
}

void lose_worker(const Scene& s, std::optional<int> exit_status) {
  s.rank(0).stack = {{"get", "/lib/python3.12/multiprocessing/queues.py", 1}};
  s.tree.ended = {{.pid = 8, .parent = 2, .name = "python", .ended = time_at(last_step), .exit_status = exit_status}};
}

// clang-format off
TEST(Hang, SilenceGetsTenMinutesOrWhatIsAtStake) {
  expect_each({
      {"idle", 600, [](const Scene&) {}},
      {"one long call", 600, spin},
      {"a barrier while rank 0 is elsewhere", 600, [](const Scene& s) { wait_in_collective(s.rank(1)); }},
      {"a lock", 600, [](const Scene& s) { s.main(0).wait = Wait::lock; }},
      {"a quiet socket", 600, [](const Scene& s) { s.rank(0).connections = {{1, 5000, 443, 999}}; }},
      {"it has paused for long before", 1500, [](const Scene& s) { s.run.training.longest_pause = Seconds{500}; }},
      {"much work is unsaved", 2100, [](const Scene& s) { s.run.attempt_began = time_at(-2000); }},
      {"which counts up to an hour", 3600, [](const Scene& s) { s.run.attempt_began = time_at(-90000); }},
      {"and not when it has been saved", 600, [](const Scene& s) {
         s.run.attempt_began = time_at(-90000);
         s.run.checkpoints = {{.current = {{.good = true}}}};
       }},
  });
}

TEST(Hang, ANamedPauseOrADoubtGetsHalfAnHour) {
  expect_each({
      {"it said that it saves", 1800, [](const Scene& s) { s.run.training.pause = "saving"; }},
      {"its stack says that it evaluates", 1800, [](const Scene& s) { s.rank(0).stack[0].function = "evaluate"; }},
      {"no step yet", 1800, [](const Scene& s) { s.run.training.has_stepped = false; }},
      {"its steps are over", 1800, [](const Scene& s) { s.run.training.loop_end = LoopEnd::announced; deadlock(s); }},
      {"waiting on storage", 1800, [](const Scene& s) { s.main(0).wait = Wait::storage; }},
      {"behind srun", 1800, [](const Scene& s) { s.tree.is_partial = true; deadlock(s); }},
      {"a GPU without readings", 1800, [](const Scene& s) { s.rank(0).gpus = {Gpu{}}; }},
      {"working between naps", 1800, [](const Scene& s) {
         s.main(1).used.cpu_time = Seconds{0.1 * s.age()};
         s.main(1).sleeps = 8 * s.age();
       }},
      {"seldom seen away from its busiest line", 1800, [](const Scene& s) {
         spin(s);
         s.rank(1).stack[0].line = s.second > 24 && s.second < 28 ? 6 : 5;
       }},
  });
}

TEST(Hang, WorkIsNeverStopped) {
  expect_each({
      {"it computes in changing places", never, [](const Scene& s) { spin(s); s.rank(1).stack[0].line = s.second; }},
      {"busy, with no stack", never, [](const Scene& s) { spin(s); s.rank(1).stack.clear(); }},
      {"one call that allocates", never, [](const Scene& s) { spin(s); s.rank(1).page_faults = 999 * s.age(); }},
      {"another thread computes", never, [](const Scene& s) { s.add_thread().used.cpu_time = Seconds{s.age()}; }},
      {"short-lived compilers", never, [](const Scene& s) { s.rank(0).used_by_ended.cpu_time = Seconds{s.stalled()}; }},
      {"a slow save", never, [](const Scene& s) { s.main(0).used.written_bytes = 4096 * s.stalled(); }},
      {"an upload", never, [](const Scene& s) { s.rank(0).connections = {{1, 5000, 443, 5'000'000ULL * s.stalled()}}; }},
      {"a slow one, on ever new connections", never, [](const Scene& s) {
         if (s.second > 0) s.rank(0).connections = {{static_cast<std::uint64_t>(s.second), 5000, 443, 200'000}};
       }},
      {"by a thread that was idle before", never, [](const Scene& s) { s.add_thread().used.read_bytes = 9000 * s.stalled(); }},
      {"a large collective", never, [](const Scene& s) {
         for (const int rank : {0, 1}) wait_in_collective(s.rank(rank));
         s.rank(0).connections = {{1, 5000, 5001, 1'000'000ULL * s.age()}};
       }},
      {"its GPU computes", never, [](const Scene& s) { s.rank(0).gpus = {{.utilization_percent = 100, .memory_utilization_percent = 7}}; }},
      {"at a prompt", never, [](const Scene& s) { s.main(0).wait = Wait::person; }},
      {"in a remote debugger", never, [](const Scene& s) { s.rank(0).stack.push_back({"trace_dispatch", "/lib/bdb.py", 1}); }},
  });
}

TEST(Hang, BackgroundWorkThatPredatesTheStallIsNotWork) {
  expect_each({
      {"a thread that reads /proc", 600, [](const Scene& s) { s.add_thread().used = {Seconds{0.04 * s.age()}, 50'000ULL * s.age()}; }},
      {"a loop that runs free", 600, [](const Scene& s) {
         s.add_child(9).used_by_ended = {Seconds{0.01 * s.age()}, 9000ULL * s.age(), 300ULL * s.age()};
         ProcessSnapshot& newest = s.add_child(1000 + s.age(), s.second);
         newest.parent = 9;
         newest.threads[0].used.read_bytes = 5000;
       }},
      {"a tracker's heartbeat", 600, [](const Scene& s) { s.add_child(9).connections = {{1, 5000, 443, 45'000ULL * (s.age() / 15)}}; }},
      {"a launcher's chatter", 600, [](const Scene& s) { s.tree.processes[0].connections = {{1, 1, 2, 90'000ULL * s.age()}}; }},
      {"the probe's dumps", 600, [](const Scene& s) {
         s.add_thread().used.written_bytes = 9000 * s.stalled();
         s.rank(0).threads.back().is_probes = true;
       }},
      {"its own output", 600, [](const Scene& s) { s.tree.output_bytes = s.main(0).used.written_bytes = 9000 * s.stalled(); }},
  });
}

TEST(Hang, AProofEndsItWithin45Seconds) {
  expect_each({
      {"a cycle on its own pipe", 45, deadlock},
      {"beside a thread that reads /proc", 45, [](const Scene& s) { s.add_thread().used.read_bytes = 5000 * s.age(); deadlock(s); }},
      {"beside a thread that only sleeps", 45, [](const Scene& s) { s.add_thread(); deadlock(s); }},
      {"all ranks in collectives", 45, [](const Scene& s) { for (const int rank : {0, 1}) wait_in_collective(s.rank(rank)); }},
      {"a peer has ended", 45, [](const Scene& s) {
         wait_in_collective(s.rank(0));
         s.tree.processes.pop_back();
         s.tree.ended = {{.pid = 3, .ended = time_at(last_step), .rank = 1}};
       }},
      {"a peer has crashed", 45, [](const Scene& s) {
         s.tree.processes.pop_back();
         s.tree.ended = {{.pid = 3, .ended = time_at(last_step), .exit_status = 137, .rank = 1}};
       }},
      {"a pool has lost a task", 45, lose_task},
      {"a worker has crashed", 45, [](const Scene& s) { lose_worker(s, 137); }},
      {"a GPU is lost", 45, [](const Scene& s) { s.rank(1).gpus = {{.state = GpuState::lost}}; }},
  });
}

TEST(Hang, WhatSomethingCouldStillEndIsNoProof) {
  expect_each({
      {"a new thread may empty the pipe", 600, [](const Scene& s) { if (s.second > 0) s.add_thread(1); deadlock(s); }},
      {"so may one that has read before", 600, [](const Scene& s) { s.add_thread().used.read_bytes = 10; deadlock(s); }},
      {"the writer still wakes", 600, [](const Scene& s) { deadlock(s); s.tree.processes.back().threads[0].sleeps = s.age(); }},
      {"it reads from a child that sleeps", 600, [](const Scene& s) {
         s.main(0).wait = Wait::read;
         s.main(0).channels = {7};
         s.add_child(9).channels = {{7, true}};
       }},
      {"it reads from outside the job", 600, [](const Scene& s) { s.main(0).wait = Wait::read; s.main(0).channels = {7}; }},
      {"other ranks are on other machines", 600, [](const Scene& s) {
         for (const int rank : {0, 1}) { wait_in_collective(s.rank(rank)); s.rank(rank).world_size = 4; }
       }},
      {"a worker has ended, perhaps as planned", 600, [](const Scene& s) { lose_worker(s, std::nullopt); }},
      {"the job has stopped a helper", 600, [](const Scene& s) { lose_worker(s, 143); }},
      {"the pool's source of tasks is slow", 600, [](const Scene& s) { lose_task(s); s.add_thread().id = 51; }},
      {"a thread that logs may be about to write", 600, [](const Scene& s) {
         s.main(0).wait = Wait::read;
         s.main(0).channels = {7};
         s.rank(0).channels = {{7, false}, {7, true}};
         s.add_thread().used.written_bytes = 20 * s.age();
       }},
      {"both ranks compute in backward", 600, [](const Scene& s) {
         for (const int rank : {0, 1}) {
           s.rank(rank).stack = {{"_engine_run_backward", "/v/torch/autograd/graph.py", 1}};
           s.main(rank).used.cpu_time = Seconds{s.age()};
         }
       }},
      {"its launcher has replaced the rank", 600, [](const Scene& s) {
         s.tree.ended = {{.pid = 30, .ended = time_at(last_step), .exit_status = 1, .rank = 1}};
       }},
  });
}

TEST(Hang, APartOfAStepThatTheProbeKnowsGetsTwoMinutes) {
  const auto in_parts = [](double longest, int ranks) {
    return [=](const Scene& s) { for (int rank = 0; rank < ranks; ++rank) s.rank(rank).part = {"backward", Seconds{longest}}; };
  };
  const auto beside = [=](Scenario other) { return [=](const Scene& s) { in_parts(2, 1)(s); other(s); }; };
  const Scenario waits_by_its_recorder = [](const Scene& s) {
    s.run.flight_records = std::vector{FlightRecord{.rank = 1, .calls = {{.name = "all_reduce"}}, .state = RankState::waits}};
  };
  for (const Scenario& stuck : std::vector<Scenario>{in_parts(2, 2), beside([](const Scene& s) { wait_in_collective(s.rank(1)); }), beside(waits_by_its_recorder)})
    EXPECT_THAT(seconds_until_hang(stuck), testing::AllOf(testing::Ge(105), testing::Le(118)));
  expect_each({
      {"a slow part", 400, in_parts(20, 2)},
      {"one rank is elsewhere", 600, in_parts(2, 1)},
      {"it has only just come to that part", 385, [=](const Scene& s) { if (s.second > 300) in_parts(2, 2)(s); }},
  });
}

TEST(Hang, ANodeWhoseRanksOnlyWaitLeavesThePartToTheOthers) {
  const Quiet stuck{.ranks = {.alive = 2, .in_collectives = 1}, .part = StepPart{"fetching a batch"}};
  EXPECT_TRUE(combine(stuck, {.ranks = {.alive = 2, .in_collectives = 2}}).part);
  EXPECT_FALSE(combine(stuck, {.ranks = {.alive = 2, .in_collectives = 1}}).part);
}
// clang-format on

TEST(Hang, AFixedLimitReplacesTheTableFromTheFirstStepOn) {
  const Limits limits{.hang_timeout = Seconds{5}};
  EXPECT_EQ(seconds_until_hang([](const Scene& s) { s.main(0).used.written_bytes = 4096 * s.age(); }, limits), 6);
  EXPECT_GT(seconds_until_hang([](const Scene& s) { s.run.training.has_stepped = false; }, limits), 1800);
  EXPECT_GT(seconds_until_hang(deadlock, {.hang_timeout = Seconds{900}}), 900);
}

TEST(Hang, PausesHaveNames) {
  for (const auto& [line, want] : std::initializer_list<std::pair<const char*, const char*>>{
           {"Saving model checkpoint to out/checkpoint-500", "saving"},
           {"***** Running Evaluation *****", "evaluating"},
           {"Pushing model to the hub", "uploading"},
           {"Tokenizing train dataset: 100%", "preparing data"},
           {"429 Too Many Requests, retrying", ""},
           {"using the latest weights", ""}})
    EXPECT_EQ(pause_named_in(std::string_view{line}), want) << line;
  const std::vector<Frame> compiled{{"forward", "model.py", 1},
                                    {"compile_wrapper", "/v/torch/_dynamo/eval_frame.py", 2}};
  EXPECT_EQ(pause_named_in(compiled), "");
}

TEST(Hang, NamesTheOddRankOut) {
  const std::vector<Frame> waiting{{"_engine_run_backward", "/v/site-packages/torch/graph.py", 1},
                                   {"backward", "/v/site-packages/torch/_tensor.py", 2},
                                   {"main", "/w/train.py", 9}};
  const TreeSnapshot tree{.processes = {{.rank = 0, .stack = waiting},
                                        {.rank = 1, .stack = {{"fetch_batch", "/w/train.py", 5}}},
                                        {.rank = 2, .stack = waiting}}};
  EXPECT_EQ(whereabouts_of(tree), "ranks 0 and 2 wait in backward (train.py:9); rank 1 is in fetch_batch (train.py:5)");
}

TEST(RunJudge, AFindingIsOneFindingWhicheverLogLeads) {
  RunJudge judge{{}};
  const Finding spike{.kind = FindingKind::loss_spike, .step = 7, .id = 1};
  const Finding stall{.kind = FindingKind::stall, .severity = Severity::warning, .id = 2};
  const DiskSpace full{"/data", 99, 1};
  judge.judge({.of_logs = {1, {spike, stall}}, .disk = full});
  const std::vector<Finding> before = judge.judgement().findings;
  judge.judge({.of_logs = {2, {{.kind = FindingKind::loss_spike, .step = 7, .id = 5}}}, .disk = full});
  const std::vector<Finding> after = judge.judgement().findings;
  ASSERT_EQ(after.size(), 3);
  EXPECT_TRUE(std::ranges::equal(before, after, {}, &Finding::id, &Finding::id));
  EXPECT_TRUE(after[1].cleared);
  EXPECT_EQ(after[2].kind, FindingKind::disk);
}

}  // namespace
}  // namespace trainsitter

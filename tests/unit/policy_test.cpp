#include <gmock/gmock.h>

#include <csignal>

#include "cli/options.hpp"
#include "support/pretend_run.hpp"

namespace trainsitter {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

PretendRun saved_at_100() {
  PretendRun job;
  job.log(1, 9);
  job.log(100);
  job.save(100);
  job.log(150);
  return job;
}

RecoveryOptions options_from(SettingValues values) {
  values["auto-restart"] = "true";
  return settings_from(values)->recovery;
}

TEST(Policy, WhichFailuresAreRetried) {
  using Change = void (*)(PretendRun&);
  const Change nothing = [](PretendRun&) {};
  const Change no_save = [](PretendRun& job) { job.checkpoints().clear(); };
  // clang-format off
  const struct { const char* name; Cause cause; Change change; const char* want; } cases[] = {
      {"a leak, after a new checkpoint", Cause::host_oom, nothing, "restarting with $TRAINSITTER_CHECKPOINT set to out/model"},
      {"any error, after one", Cause::user_code, nothing, "restarting with"},
      {"with nothing saved", Cause::gpu_oom, no_save, "cannot help with gpu_oom"},
      {"with only an earlier attempt's", Cause::gpu_oom, [](PretendRun& j) { j.run.attempt_began = j.run.time; }, "cannot help"},
      {"a passing cause", Cause::network, no_save, "restarting with no checkpoint"},
      {"a file system's error", Cause::storage_io, no_save, "restarting with no checkpoint"},
      {"a limit", Cause::resource_limit, no_save, "cannot help with resource_limit"},
      {"--restart-on", Cause::gpu_oom, [](PretendRun& j) { j.checkpoints().clear(); j.options.recovery.restart_on = {Cause::gpu_oom}; }, "restarting"},
      {"stopped from outside", Cause::preempted, nothing, "stopped from outside"},
      {"its steps are over", Cause::segfault, [](PretendRun& j) { j.run.training.loop_end = LoopEnd::announced; }, "finished its steps"},
      {"no restarts are left", Cause::network, [](PretendRun& j) { j.options.recovery.max_restarts = 0; }, "--max-restarts is 0"},
      {"its command is not known", Cause::network, [](PretendRun& j) { j.options.knows_command = false; }, "no --restart-command"},
      {"NaN, with nothing to go back to", Cause::non_finite, [](PretendRun& j) { j.options.watches_checkpoints = false; }, "no checkpoint is known"},
  };
  // clang-format on
  for (const auto& c : cases) {
    PretendRun job = saved_at_100();
    c.change(job);
    EXPECT_EQ(job.fail(c.cause), std::string_view{c.want}.starts_with("restarting")) << c.name;
    EXPECT_THAT(job.said(), HasSubstr(c.want)) << c.name;
  }
}

TEST(Policy, AFailureThatComesBackAtTheSamePlaceIsNotRetried) {
  PretendRun job = saved_at_100();
  ASSERT_TRUE(job.fail(Cause::gpu_oom));
  job.log(101);
  job.log(140);
  job.save(140);
  job.log(151);
  EXPECT_FALSE(job.fail(Cause::gpu_oom));
  EXPECT_THAT(job.said(), HasSubstr("came back at the same place"));
}

TEST(Policy, ACrashBeforeTheFirstStepGetsOneMoreTry) {
  const auto restarts = [](PretendRun& job) {
    const int attempt = job.job.attempt;
    Failure early = failure_of(Cause::segfault);
    early.restart_helps = false;
    job.job.end = {.exit = JobExit{.status = 139}, .failure = early};
    for (int minute = 0; minute < 3 && job.job.attempt == attempt; ++minute) job.tick(60);
    return job.job.attempt > attempt;
  };
  PretendRun fresh;
  fresh.options.recovery.auto_restart = true;
  EXPECT_TRUE(restarts(fresh));
  EXPECT_FALSE(restarts(fresh));

  PretendRun has_trained = saved_at_100();
  ASSERT_TRUE(has_trained.fail(Cause::network));
  EXPECT_TRUE(restarts(has_trained));
  EXPECT_TRUE(restarts(has_trained));
}

TEST(Policy, ARunThatLearnsNothingIsStoppedOnlyIfAsked) {
  for (const FindingKind kind : {FindingKind::not_learning, FindingKind::reward_collapse, FindingKind::cpu_fallback}) {
    PretendRun job = saved_at_100();
    job.find(kind, 120);
    job.tick(1);
    EXPECT_FALSE(job.stopped) << name_of(kind);
    job.options.recovery.stop_on = settings_from({{"stop-on", std::string{name_of(kind)}}}).value().recovery.stop_on;
    job.tick(1);
    EXPECT_TRUE(job.stopped) << name_of(kind);
  }
}

TEST(Policy, BacksOffAndGivesUpWithoutNewProgress) {
  PretendRun job;
  std::vector<double> delays;
  for (const int reached : {10, 20, 20, 15, 20}) {
    job.log(reached);
    const Time died = job.run.time;
    job.end(Cause::segfault);
    while (job.job.end && !job.outcome) job.tick(1);
    delays.push_back(job.outcome ? -1 : (job.run.time - died).count());
  }
  EXPECT_THAT(delays, ElementsAre(0, 0, 6, 18, -1));
}

TEST(Policy, NewCheckpointsAreProgressWhenTheStepsCountAnew) {
  PretendRun job;
  for (int attempt = 1; attempt < 8; ++attempt) {
    job.log(250);
    job.save(200 * attempt);
    ASSERT_TRUE(job.fail(Cause::segfault)) << job.said();
  }
}

TEST(Policy, ANanIsRolledBackThoughTheJobEndsWhileItIsStopped) {
  PretendRun job = saved_at_100();
  job.run.time += Seconds{10};
  job.find(FindingKind::non_finite, 150);
  job.run.training.loss_stays_broken = true;
  job.tick(1);
  job.run.training.loop_end = LoopEnd::complete;
  EXPECT_TRUE(job.fail(Cause::non_finite)) << job.said();
}

TEST(Policy, RetryArgsAreTriedInTurnAndKept) {
  PretendRun job = saved_at_100();
  job.options.recovery = options_from({{"retry-args", "gpu_oom=--batch 16\ngpu_oom=--batch 8\nnon_finite=--seed 2"},
                                       {"resume-args", R"x(--note "a b" --from={checkpoint})x"}});
  job.checkpoints()[0].path = "/my runs/$(x)";
  ASSERT_TRUE(job.fail(Cause::gpu_oom));
  EXPECT_THAT(job.last_restart->arguments, ElementsAre("--note", "a b", "--from=/my runs/$(x)", "--batch", "16"));
  job.options.recovery.resume_words.clear();
  job.replace_watcher();
  ASSERT_TRUE(job.fail(Cause::network));
  EXPECT_THAT(job.last_restart->arguments, ElementsAre("--batch", "16"));
  ASSERT_TRUE(job.fail(Cause::gpu_oom));
  EXPECT_THAT(job.last_restart->arguments, ElementsAre("--batch", "8"));
  EXPECT_FALSE(job.fail(Cause::gpu_oom));
}

TEST(Policy, BadCausesAndWordsAreRefused) {
  for (const char* bad : {"--batch=8", "oom=--batch 8", "gpu_oom=", "gpu_oom='open", "preempted=x"})
    EXPECT_FALSE(settings_from({{"retry-args", bad}})) << bad;
  EXPECT_FALSE(settings_from({{"restart-on", "gpu_oom,preempted"}}));
}

TEST(Policy, APersonsSignalIsFinal) {
  for (const int signal : {SIGTERM, SIGINT}) {
    PretendRun job = saved_at_100();
    job.end(Cause::preempted, {.status = 1, .stop_signal = signal});
    EXPECT_EQ(job.outcome.value().state, RunState::stopped);
  }
}

TEST(Policy, AJobThatVanishesIsRestartedOnlyIfThatIsAskedFor) {
  for (const bool is_asked : {false, true}) {
    PretendRun job = saved_at_100();
    if (is_asked) job.options.recovery.restart_on = {Cause::unknown};
    job.job.end = {.failure = failure_of(Cause::unknown), .has_vanished = true};
    job.tick(0);
    EXPECT_EQ(job.last_restart.has_value(), is_asked);
  }
}

void rise(PretendRun& job, std::int64_t from, std::int64_t to) {
  job.log(to);
  job.find(FindingKind::divergence, from);
  job.run.training.rise_lasts = true;
  job.tick(1);
}

TEST(Policy, ARiseIsRolledBackOnceAtAPlace) {
  PretendRun job = saved_at_100();
  job.log(200);
  job.save(200);
  rise(job, 180, 250);
  ASSERT_TRUE(job.stopped);
  ASSERT_TRUE(job.fail(Cause::unknown));
  EXPECT_EQ(job.resume_step(), 100);
  job.replace_watcher();
  job.log(1, 9);
  rise(job, 190, 260);
  EXPECT_FALSE(job.stopped);
  EXPECT_THAT(job.said(), HasSubstr("leaving the job to run"));

  // A NaN much later does not throw away all since the rise that was left to run.
  job.log(900);
  job.save(900);
  job.find(FindingKind::non_finite, 950);
  job.log(953);
  job.run.training.loss_stays_broken = true;
  job.run.training.usual_interval = Seconds{0.01};
  job.tick(1);
  ASSERT_TRUE(job.fail(Cause::unknown));
  EXPECT_EQ(job.resume_step(), 900);
}

TEST(Policy, ARiseIsLeftAloneUnlessARestartIsSure) {
  const std::function<void(PretendRun&)> obstacles[] = {[](PretendRun& job) { job.checkpoints().clear(); },
                                                        [](PretendRun& job) { job.options.recovery.max_restarts = 0; },
                                                        [](PretendRun& job) { job.options.knows_command = false; },
                                                        [](PretendRun& job) { job.job.can_restart = false; },
                                                        [](PretendRun& job) { job.run.requests.holds = true; }};
  for (const auto& obstacle : obstacles) {
    PretendRun job = saved_at_100();
    obstacle(job);
    rise(job, 180, 250);
    EXPECT_FALSE(job.stopped) << &obstacle - obstacles;
  }
}

TEST(Policy, NotResumingGoesByWhatWasLogged) {
  const struct {
    const char* name;
    std::int64_t number_in_name, first_step;
    double first_loss;
    bool is_killed;
    double noise = 0;
  } cases[] = {{"it starts over", 100, 1, 9, true},
               {"whatever the name says", 2, 1, 9, true},
               {"its loss is too noisy to tell", 100, 1, 6, false, 1},
               {"a date in the name", 20261229, 101, 2, false},
               {"it has its weights, and counts anew", 100, 1, 2.1, false}};
  for (const auto& c : cases) {
    PretendRun job;
    job.log(1, 9);
    job.log(100);
    job.run.training.last->loss_noise = c.noise;
    job.save(c.number_in_name);
    ASSERT_TRUE(job.fail(Cause::killed));
    job.replace_watcher();
    job.log(c.first_step, c.first_loss);
    job.tick(1);
    EXPECT_EQ(job.stopped == Haste::at_once, c.is_killed) << c.name;
  }
}

TEST(Policy, AFolderThatCannotBeReadIsWaitedForAndNeverTakenAsEmpty) {
  for (const bool comes_back : {true, false}) {
    PretendRun job = saved_at_100();
    job.unreadable = "Stale file handle";
    job.end(Cause::killed);
    job.tick(300);
    EXPECT_FALSE(job.last_restart || job.outcome);
    if (comes_back) job.unreadable.reset();
    job.tick(301);
    EXPECT_EQ(job.resume_step(), comes_back ? 100 : 0);
    EXPECT_EQ(job.outcome.has_value(), !comes_back);
  }
}

TEST(Policy, AHangAtTheSameStepGetsFourTimesAsLongAndThenOnlyAnAlert) {
  PretendRun job = saved_at_100();
  const auto stops_after = [&](double waited) {
    job.log(150);
    job.find(FindingKind::hang, 150);
    job.judgement.hang = {Seconds{waited}, Seconds{600}};
    job.tick(1);
    return job.stopped && job.fail(Cause::unknown);
  };
  EXPECT_TRUE(stops_after(600));
  EXPECT_FALSE(stops_after(2399));
  EXPECT_TRUE(stops_after(2400));
  EXPECT_FALSE(stops_after(99999));
  EXPECT_THAT(job.said(), HasSubstr("three times"));
}

TEST(Policy, AHoldSuspendsStoppingRestartingAndPruning) {
  PretendRun job = saved_at_100();
  job.options.prunes = job.run.checkpoints_are_new = job.run.requests.holds = true;
  job.checkpoints()[0].bytes = 100;
  job.run.checkpoints->disk = {"/data", 1000, 10};
  job.find(FindingKind::hang, 150);
  job.judgement.hang = {};
  job.tick(1);
  EXPECT_FALSE(job.stopped);
  EXPECT_FALSE(job.fail(Cause::killed));
  EXPECT_FALSE(job.outcome);
  EXPECT_TRUE(job.prunings.empty());
  job.run.requests.holds = false;
  job.tick(1);
  EXPECT_TRUE(job.last_restart);
  EXPECT_FALSE(job.prunings.empty());
}

TEST(Policy, ANewWatcherRepeatsAnOrderThatMayNotHaveArrived) {
  PretendRun job = saved_at_100();
  rise(job, 120, 250);
  job.stopped.reset();
  job.judgement = {};
  job.replace_watcher();
  job.tick(1);
  EXPECT_EQ(job.stopped, Haste::firmly);
}

TEST(Policy, AJobThatSavesAndLeavesItsLoopOverTheWarningIsRequeued) {
  for (const bool was_over_before : {false, true}) {
    PretendRun job = saved_at_100();
    job.job.allocation = {.requeues = true};
    job.run.training.loop_end = was_over_before ? LoopEnd::announced : LoopEnd::none;
    job.job.is_warned = true;
    job.tick(1);
    job.run.training.loop_end = LoopEnd::announced;
    job.end(std::nullopt, {});
    EXPECT_EQ(job.outcome.value().state, was_over_before ? RunState::finished : RunState::requeued);
  }
}

TEST(Policy, AJobThatCannotBeRequeuedIsNotStoppedEarly) {
  for (const bool requeues : {true, false}) {
    PretendRun job = saved_at_100();
    job.job.allocation = {.time_left = Seconds{10}, .is_about_to_end = true, .requeues = requeues};
    job.tick(1);
    EXPECT_EQ(job.stopped.has_value(), requeues);
  }
}

TEST(Policy, AJobThatHasRequeuedItselfIsOnlyAskedAfter) {
  PretendRun job = saved_at_100();
  job.job.allocation = AllocationStatus{};
  job.end(Cause::preempted, {.status = 143, .stop_signal = SIGTERM});
  EXPECT_EQ(job.requeue_asked.value().when, RequeueRequest::When::never);
  EXPECT_EQ(job.outcome.value().state, RunState::requeued);
}

}  // namespace
}  // namespace trainsitter

#include <gmock/gmock.h>

#include <cmath>

#include "observe/probe_reader.hpp"
#include "support/pretend_run.hpp"
#include "support/scratch_folder.hpp"

namespace trainsitter {
namespace {

class SavingOnDemand : public testing::Test {
 protected:
  SavingOnDemand() {
    job_.run.probe = {.loop_began = job_.run.time, .folder = "/out", .can_save = true};
    job_.log(10);
    job_.tick(1);
  }

  const ProbeOrders& orders() const { return job_.job.orders->orders; }
  Seconds grace() const { return job_.job.orders->grace; }

  void answer(const std::string& path) {
    job_.run.probe.order = {.id = orders().save, .is_answered = true, .path = path, .answered = job_.run.time};
    job_.tick(1);
  }

  PretendRun job_;
};

TEST_F(SavingOnDemand, ASigtermWaitsForTheSaveAndNoLonger) {
  job_.job.is_terminated = true;
  job_.tick(0);
  EXPECT_TRUE(orders().holds);
  EXPECT_EQ(grace(), Seconds{25});
  answer("/out/checkpoint-11");
  EXPECT_TRUE(orders().stops);
  EXPECT_EQ(grace(), Seconds{0});
}

TEST_F(SavingOnDemand, ABrokenLossIsNotSaved) {
  job_.log(11, NAN);
  job_.job.is_terminated = true;
  job_.tick(0);
  EXPECT_EQ(orders().save, 0);
  EXPECT_EQ(grace(), Seconds{0});
}

TEST_F(SavingOnDemand, AJobWithItsOwnHandlerIsLeftToIt) {
  job_.run.probe.handles_sigterm = true;
  job_.tick(1);
  EXPECT_EQ(grace(), Seconds{0});
}

TEST_F(SavingOnDemand, WithoutARecoveryFlagASigtermDoesNotWait) {
  job_.options.recovery.auto_restart = false;
  job_.tick(1);
  EXPECT_EQ(grace(), Seconds{0});
}

TEST_F(SavingOnDemand, TheClockCountsFromTheLastSaveOfAnyKind) {
  job_.options.recovery.save_every = Seconds{600};
  job_.run.probe.last_save_ended = job_.run.time + Seconds{300};
  job_.tick(700);
  EXPECT_EQ(orders().save, 0);
  job_.tick(200);
  EXPECT_NE(orders().save, 0);
  EXPECT_FALSE(orders().holds);
}

TEST_F(SavingOnDemand, OnlyTheClocksSavesAreMarkedAsTimed) {
  job_.options.recovery.save_every = Seconds{600};
  job_.tick(601);
  EXPECT_TRUE(orders().is_timed);
  answer("/out/timed");
  job_.run.requests.saves = job_.run.time;
  job_.tick(601);
  EXPECT_FALSE(orders().is_timed);
}

TEST_F(SavingOnDemand, OnAFullDiskTheClockWaitsAndItsOldSavesGo) {
  job_.options.recovery.save_every = Seconds{600};
  job_.save(10);
  job_.checkpoints()[0].bytes = 100;
  job_.run.checkpoints_are_new = true;
  job_.run.checkpoints->disk = {"/out", 1000, 150};
  job_.tick(601);
  EXPECT_EQ(orders().save, 0);
  ASSERT_FALSE(job_.prunings.empty());
  EXPECT_TRUE(job_.prunings[0].only_timed);

  job_.prunings.clear();
  job_.run.checkpoints->disk = {"/out", 1000, 500};
  job_.tick(1);
  EXPECT_NE(orders().save, 0);
  EXPECT_TRUE(job_.prunings.empty());
}

TEST_F(SavingOnDemand, TheOwnerIsAnsweredOnlyOnceItHasBeenRead) {
  job_.run.requests.saves = job_.run.time;
  job_.tick(1);
  job_.run.probe.order = {.id = orders().save, .highest_promise = 14};
  job_.tick(1);
  EXPECT_EQ(job_.agreed_step, 14);
  answer("/out/checkpoint-14");
  EXPECT_FALSE(job_.answer_to_save);
  job_.run.checkpoints->survey.time = job_.run.time;
  job_.run.checkpoints->recent = {{.path = "out/checkpoint-14", .state = CheckpointState::intact}};
  job_.tick(1);
  EXPECT_EQ(job_.answer_to_save.value_or(AnswerSave{}).path, "/out/checkpoint-14");
}

TEST(RollingBack, ARiseIsLeftAloneInAJobThatIsNotKnownToResume) {
  for (const bool is_handed : {false, true}) {
    PretendRun job;
    job.options.finds_checkpoints = true;
    job.run.probe.is_handed = is_handed;
    job.log(100);
    job.save(100);
    job.log(300);
    job.run.training.rise_lasts = true;
    job.find(FindingKind::divergence, 200);
    job.tick(1);
    EXPECT_EQ(job.stopped.has_value(), is_handed);
  }
}

class ProbeReading : public testing::Test {
 protected:
  void tell(int rank, std::string_view fields) {
    folder_.write(fmt::format("hook/facts/1-host-{}.jsonl", rank),
                  fmt::format("{{\"rank\":{},\"time\":5,{}}}\n", rank, fields), std::ios::app);
    reader_.begin_attempt(1);
    reader_.poll(steady_now());
  }

  ScratchFolder folder_;
  std::vector<ProbeRecord> records_;
  ProbeReader reader_{folder_.path(), [this](const ProbeRecord& record) { records_.push_back(record); }};
};

TEST_F(ProbeReading, EveryRankMustBeHeard) {
  const std::string_view loop = R"("fact":"loop","ranks":2,"folder":"/out")";
  tell(0, loop);
  EXPECT_FALSE(reader_.facts().can_save);
  tell(1, loop);
  EXPECT_TRUE(reader_.facts().can_save);
  tell(1, R"("fact":"promise","order":7,"step":31)");
  EXPECT_FALSE(reader_.facts().order.highest_promise);
  tell(0, R"("fact":"promise","order":7,"step":30)");
  EXPECT_EQ(reader_.facts().order.highest_promise, 31);
}

TEST_F(ProbeReading, ASecondLoopIsNotOverBecauseTheFirstWas) {
  tell(0, R"("fact":"step","step":20,"total":20)");
  EXPECT_EQ(reader_.loop_end(), LoopEnd::complete);
  tell(0, R"("fact":"loop","ranks":1,"folder":"/out")");
  EXPECT_EQ(reader_.loop_end(), LoopEnd::none);
}

TEST_F(ProbeReading, ANameStaysANameAndDamageIsSkipped) {
  folder_.write("hook/facts/1-host-0.jsonl", "{\"fact\":\"val\n[]\n");
  tell(0, R"("fact":"values","step":3,"values":{"a\"\nstep 9":"nan","b":[1]})");
  ASSERT_EQ(records_.size(), 1);
  EXPECT_EQ(records_[0].values, "{\"step\": 3, \"a\\\"\\nstep 9\": NaN}\n");
}

}  // namespace
}  // namespace trainsitter

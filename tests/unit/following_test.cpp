#include <gmock/gmock.h>

#include "observe/log_set.hpp"
#include "support/scratch_folder.hpp"

namespace trainsitter {
namespace {

class Following : public testing::Test {
 protected:
  void follow(const Path& path) {
    logs_.emplace(path, AnalysisOptions{});
    logs_->go_live(now_);
  }

  std::int64_t points_after_poll() {
    logs_->poll(now_ += Seconds{60});
    return logs_->verdict().progress.loss_points;
  }

  ScratchFolder folder_;
  std::optional<LogSet> logs_;
  Time now_ = steady_now();
};

TEST_F(Following, AFileThatComesLateAndGrowsByHalfLines) {
  follow(folder_ / "train.log");
  EXPECT_EQ(points_after_poll(), 0);
  folder_.write("train.log", "step 1 loss 2.5\nstep 2 loss 2");
  EXPECT_EQ(points_after_poll(), 1);
  folder_.write("train.log", ".25\n", std::ios::app);
  EXPECT_EQ(points_after_poll(), 2);
  EXPECT_EQ(logs_->verdict().progress.loss, 2.25);
}

TEST_F(Following, ThroughTruncationEvenIfItGrowsPastWhereWeWere) {
  follow(folder_.write("train.log", "step 1 loss 2.5\n"));
  EXPECT_EQ(points_after_poll(), 1);
  folder_.write("train.log", "step 2 loss 2.4\nstep 3 loss 2.3\n");
  EXPECT_EQ(points_after_poll(), 3);
}

TEST_F(Following, ThroughRotationWithoutLosingTheOldFilesEnd) {
  follow(folder_.write("train.log", "step 1 loss 2.5\n"));
  EXPECT_EQ(points_after_poll(), 1);
  std::filesystem::rename(folder_ / "train.log", folder_ / "train.log.1");
  folder_.write("train.log.1", "step 2 loss 2.4\n", std::ios::app);
  folder_.write("train.log", "step 3 loss 2.3\n");
  EXPECT_EQ(points_after_poll(), 3);
}

TEST_F(Following, ATableRewrittenWithMoreColumnsIsNotCountedTwice) {
  follow(folder_.write("metrics.csv", "step,loss\n1,2.5\n2,2.4\n"));
  EXPECT_EQ(points_after_poll(), 2);
  folder_.write("metrics.csv", "step,loss,val_loss\n1,2.5,\n2,2.4,\n3,2.3,2.6\n");
  EXPECT_EQ(points_after_poll(), 3);
  EXPECT_EQ(logs_->verdict().progress.rewinds, 0);
}

TEST_F(Following, TheTrainerStateFromOneCheckpointToTheNext) {
  follow(folder_.path());
  folder_.write("checkpoint-9/trainer_state.json", R"({"log_history": [{"step": 9, "loss": 2.5}]})");
  EXPECT_EQ(points_after_poll(), 1);
  folder_.write("checkpoint-18/trainer_state.json",
                R"({"log_history": [{"step": 9, "loss": 2.5}, {"step": 18, "loss": 2.4}]})");
  EXPECT_EQ(points_after_poll(), 2);
}

TEST_F(Following, InAFolderTheFinestSourceLeadsAndAnyMayNameTheFailure) {
  folder_.write("metrics.csv", "step,loss\n1,2.5\n2,2.4\n3,2.3\n");
  folder_.write("rank0.log", "epoch 1 loss 2.4\nRuntimeError: Connection closed by peer\n");
  folder_.write("rank1.log", "RuntimeError: CUDA out of memory.\n");
  LogSet logs{folder_.path(), {}};
  ASSERT_TRUE(logs.read_all([](std::size_t) { return true; }));
  EXPECT_THAT(logs.verdict().sources,
              testing::ElementsAre(testing::EndsWith("metrics.csv"), testing::EndsWith("rank0.log"),
                                   testing::EndsWith("rank1.log")));
  EXPECT_EQ(logs.failure()->cause, Cause::gpu_oom);
}

TEST_F(Following, Utf16WithoutAMarkIsRefusedAloneAndNamedInAFolder) {
  std::string log;
  for (const char c : std::string_view{"step 7 loss 0.5\n"}) log.append({c, '\0'});
  for (const Path& path : {folder_.write("train.log", log), folder_.path()}) {
    follow(path);
    EXPECT_EQ(points_after_poll(), 0);
    EXPECT_THAT(logs_->verdict().remarks, testing::Contains(testing::HasSubstr("UTF-16 without a byte-order mark")));
  }
}

}  // namespace
}  // namespace trainsitter

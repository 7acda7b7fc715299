#include <gmock/gmock.h>

#include <cmath>

#include "observe/log_set.hpp"
#include "support/read_log.hpp"
#include "support/scratch_folder.hpp"
#include "support/wandb_file.hpp"

namespace trainsitter {
namespace {

using testing::Contains;
using testing::HasSubstr;

constexpr std::int64_t new_year = 1'767'225'600;

// `items` are like "loss=0.5 step=3".
std::string history(int step, const std::string& items, std::int64_t began = new_year) {
  std::string record;
  const std::string all = fmt::format("{} _step={} _timestamp={}", items, step, began + step);
  for (const std::string_view item : split_at_spaces(all)) {
    const auto parts = split(item, '=');
    record += proto_field(1, proto_field(1, parts[0]) + proto_field(16, parts[1]));
  }
  return proto_field(2, record);
}

std::string run_record(std::string_view id, std::int64_t began = new_year) {
  return proto_field(17, proto_field(1, id) + proto_field(17, proto_field(1, began)));
}

std::string printed(std::string_view text) { return proto_field(13, proto_field(3, text)); }
std::string exit_record(int status) { return proto_field(18, proto_field(1, status)); }

std::string wandb_run(std::string_view id, std::int64_t began, int steps, std::vector<std::string> ending = {}) {
  std::vector<std::string> records{run_record(id, began)};
  for (int step = 0; step < steps; ++step) records.push_back(history(step, "loss=0.5", began));
  records.insert(records.end(), ending.begin(), ending.end());
  return wandb_file(records);
}

TEST(Wandb, TheJobsStepBeatsTheCountOfCalls) {
  const struct {
    const char* name;
    std::vector<std::string> rows;
    std::int64_t step, losses;
  } cases[] = {{"none of its own", {"loss=3", "loss=2", "loss=1"}, 2, 3},
               {"Lightning's", {"loss=3 trainer/global_step=49", "loss=2 trainer/global_step=99"}, 99, 2},
               {"evaluations between", {"loss=3 iter=10", "val_loss=4", "loss=2 iter=20", "val_loss=3"}, 20, 2},
               {"in a call before", {"step=10", "loss=3", "step=20", "loss=2", "step=30", "loss=1"}, 30, 3},
               {"in a call after", {"loss=3", "step=10", "loss=2", "step=20", "loss=1"}, 20, 3},
               {"only with evaluations", {"val_loss=4 step=0", "loss=3", "loss=2", "loss=1"}, 3, 3},
               {"a batch is no step", {"loss=3 batch=7", "loss=2 batch=0"}, 1, 2},
               {"anew in each epoch",
                {"loss=4 epoch=1 step=1", "loss=3 epoch=1 step=2", "loss=2 epoch=1 step=3", "loss=1 epoch=2 step=1"},
                4,
                4},
               {"a declared axis", {"loss=3 my_step=5", "loss=2 my_step=10"}, 10, 2},
               {"a declared axis that is no step", {"loss=3 tokens=500", "loss=2 tokens=1000"}, 1, 2}};
  for (const auto& c : cases) {
    std::vector<std::string> records{proto_field(12, proto_field(4, "my_step")),
                                     proto_field(12, proto_field(4, "tokens"))};
    for (int call = 0; const std::string& row : c.rows) records.push_back(history(call++, row));
    const Progress progress = judge_log(wandb_file(records)).progress;
    EXPECT_EQ(progress.position.value_or(Position{}).index, c.step) << c.name;
    EXPECT_EQ(progress.loss_points, c.losses) << c.name;
  }
}

TEST(Wandb, ATotalIsNotHeldAgainstACountOfCalls) {
  const std::string config = proto_field(5, proto_field(1, proto_field(1, "max_steps") + proto_field(16, "100")));
  const auto total = [&](int second_step) {
    return judge_log(wandb_file({config, history(0, "loss=2"), history(second_step, "loss=1")}))
        .progress.position->total_steps;
  };
  EXPECT_EQ(total(1), std::nullopt);
  EXPECT_EQ(total(10), 100);
}

TEST(Wandb, OlderVersionsKeepDictionariesWhole) {
  const Verdict verdict =
      judge_log(wandb_file({history(0, R"(train={"loss":NaN} image={"_type":"image-file","width":8})")}));
  ASSERT_EQ(verdict.series.size(), 1);
  EXPECT_EQ(verdict.series[0].name, "train/loss");
  EXPECT_TRUE(std::isnan(verdict.series[0].last));
}

TEST(Wandb, ARecordIsReadWhereverABlockEnds) {
  for (std::size_t filler = 32'650; filler < 32'770; ++filler) {
    const std::string long_row = history(1, "loss=2 text=" + std::string(70'000, 'x'));
    const std::string file = wandb_file({std::string(filler, '\0'), history(0, "loss=3"), long_row});
    const std::string_view bytes = file;
    const Verdict verdict = judge_pieces({bytes.substr(0, filler + 9), bytes.substr(filler + 9)});
    EXPECT_EQ(verdict.progress.loss_points, 2) << filler;
    EXPECT_THAT(verdict.remarks, testing::IsEmpty()) << filler;
  }
}

TEST(Wandb, ATornTailLosesOnlyItself) {
  const std::string file = wandb_run("a", new_year, 3);
  for (std::size_t size = wandb_run("a", new_year, 2).size() + 1; size < file.size(); ++size) {
    const Verdict verdict = judge_log(file.substr(0, size));
    EXPECT_EQ(verdict.progress.loss_points, 2) << size;
    EXPECT_THAT(verdict.remarks, Contains(HasSubstr("ends within a record"))) << size;
  }
}

TEST(Wandb, DamageCostsARecordOrTheRestOfABlock) {
  const std::string file = wandb_run("a", new_year, 3000);
  const std::size_t record = wandb_run("a", new_year, 100).size();
  const struct {
    const char* name;
    std::size_t at, bytes;
    std::int64_t least;
  } cases[] = {
      {"a value", record + 20, 1, 2999}, {"a length", record + 4, 1, 2400}, {"a whole block", 32768, 32768, 2400}};
  for (const auto& c : cases) {
    const Verdict verdict = judge_log(std::string{file}.replace(c.at, c.bytes, c.bytes, '\0'));
    EXPECT_GE(verdict.progress.loss_points, c.least) << c.name;
    EXPECT_EQ(verdict.progress.position->index, 2999) << c.name;
    EXPECT_THAT(verdict.remarks, Contains(HasSubstr("damaged"))) << c.name;
  }
}

class TrackerFolder : public testing::Test {
 protected:
  Verdict check(Time now = time_at(new_year + 1000)) {
    LogSet logs{folder_.path(), {}};
    EXPECT_TRUE(logs.read_all([](std::size_t) { return true; }));
    return logs.verdict_at(now);
  }

  void launch() {
    logs_.emplace(folder_.path(), AnalysisOptions{});
    logs_->ignore_content_before(wall_now() + Seconds{1});
    logs_->go_live(now_);
  }

  Progress poll() {
    logs_->poll(now_ += Seconds{60});
    return logs_->verdict().progress;
  }

  void write_mlflow_run(const std::string& id, int status, std::int64_t began = new_year) {
    folder_.write(id + "/meta.yaml", fmt::format("run_id: {}\nstatus: {}\nstart_time: {}000\n", id, status, began));
  }

  ScratchFolder folder_;
  std::optional<LogSet> logs_;
  Time now_ = steady_now();
};

TEST_F(TrackerFolder, TheLatestRunLeadsUnlessItOnlyEvaluated) {
  folder_.write("run-1-a/run-a.wandb", wandb_run("a", new_year, 50, {exit_record(1)}));
  folder_.write("run-2-b/run-b.wandb", wandb_run("b", new_year + 100, 5, {exit_record(0)}));
  folder_.write("run-3-c/run-c.wandb", wandb_run("c", new_year + 200, 0, {exit_record(0)}));
  EXPECT_EQ(check().progress.loss_points, 5);
  EXPECT_TRUE(check().progress.finished);
  EXPECT_EQ(check().failure, std::nullopt);
  folder_.write("run-4-d/run-d.wandb", wandb_run("d", new_year + 300, 0, {exit_record(7)}));
  EXPECT_EQ(check().failure.value_or(Failure{}).evidence, "W&B recorded exit status 7");
}

TEST_F(TrackerFolder, ARanksEmptyRunDoesNotHideTheOneThatLogs) {
  folder_.write("run-1-a/run-a.wandb", wandb_run("a", new_year, 50));
  folder_.write("run-2-b/run-b.wandb", wandb_run("b", new_year + 1, 0));
  EXPECT_EQ(check().progress.loss_points, 50);
}

TEST_F(TrackerFolder, ThePrintedLossCountsOnlyIfTheHistoryHasNone) {
  const std::string console = printed("step 1 loss 9\nstep 2 loss 8\nstep 3 loss 7\n");
  folder_.write("run-a.wandb", wandb_file({run_record("a"), console}));
  logs_.emplace(folder_.path(), AnalysisOptions{}).go_live(now_);
  EXPECT_EQ(check().progress.loss, 7);
  EXPECT_EQ(poll().loss, 7);
  folder_.write("run-a.wandb", wandb_file({run_record("a"), console, history(0, "loss=0.5")}));
  EXPECT_EQ(check().progress.loss, 0.5);
  EXPECT_EQ(poll().loss, 0.5);
}

TEST_F(TrackerFolder, AFileThatIsWrittenInBlocksIsGivenTime) {
  const std::string file = wandb_run("a", new_year, 700);
  const auto is_late = [&] { return contains(check().findings, FindingKind::stall, &Finding::kind); };
  folder_.write("run-a.wandb", file);
  EXPECT_TRUE(is_late());
  folder_.write("run-a.wandb", file.substr(0, WandbRecords::block_bytes));
  EXPECT_FALSE(is_late());
}

TEST_F(TrackerFolder, ALaunchedJobGetsNothingFromARunThatWasThereBefore) {
  folder_.write("run-1-a/run-a.wandb", wandb_run("a", new_year, 5));
  launch();
  folder_.write("run-1-a/run-a.wandb", wandb_run("a", new_year, 50));
  EXPECT_EQ(poll().loss_points, 0);
  folder_.write("run-2-b/run-b.wandb", wandb_run("b", new_year + 10, 3, {exit_record(0)}));
  EXPECT_EQ(poll().loss_points, 3);
  EXPECT_FALSE(poll().finished) << "its exit will tell";
}

TEST_F(TrackerFolder, ARestartCarriesOnInANewRun) {
  launch();
  folder_.write("run-1-a/run-a.wandb", wandb_run("a", new_year, 5, {exit_record(1)}));
  poll();
  logs_->begin_attempt(now_);
  folder_.write("run-2-b/run-b.wandb", wandb_file({run_record("b", new_year + 9), history(0, "loss=0.25")}));
  EXPECT_EQ(poll().position->index, 5);
  EXPECT_EQ(poll().loss, 0.25);
  EXPECT_EQ(logs_->failure(), std::nullopt);
}

TEST_F(TrackerFolder, ARestartCarriesOnInANewMlflowRun) {
  launch();
  write_mlflow_run("a", 4);
  folder_.write("a/metrics/loss", "1767225601000 3.0 0\n1767225602000 2.0 0\n");
  poll();
  EXPECT_NE(logs_->failure(), std::nullopt);
  logs_->begin_attempt(now_);
  write_mlflow_run("b", 1, new_year + 9);
  folder_.write("b/metrics/loss", "1767225611000 1.0 0\n");
  EXPECT_EQ(poll().position->index, 2);
  EXPECT_EQ(logs_->failure(), std::nullopt);
}

TEST_F(TrackerFolder, StepsThatTheJobGaveAreNotCountedOn) {
  for (const std::int64_t began : {new_year, new_year + 50}) {
    folder_.write(fmt::format("run-{}-a/run-a.wandb", began),
                  wandb_file({run_record("a", began), history(0, "loss=2", began), history(10, "loss=1", began)}));
  }
  EXPECT_EQ(check().progress.position->index, 10);
  EXPECT_EQ(check().progress.rewinds, 1);
}

TEST_F(TrackerFolder, OnlyWandbsDebugLogIsPassedOver) {
  folder_.write("wandb/debug.log", "step 9 loss 9\nstep 10 loss 9\n");
  folder_.write("debug.log", "step 1 loss 2\n");
  EXPECT_EQ(check().sources, std::vector<std::string>{folder_ / "debug.log"});
}

TEST_F(TrackerFolder, MlflowsFilesAreMergedAsTheyGrow) {
  write_mlflow_run("a", 1);
  launch();
  folder_.write("a/metrics/train/loss", "1767225601000 3.0 1\nnoise\n1767225602000 2.0 2 set digest\n1767225603000 1.");
  folder_.write("a/metrics/grad_norm", "1767225601001 7.0 1\n1767225602001 8.0 2\n");
  folder_.write("a/metrics/system/cpu", "1767225601000 7.0 0\n");
  EXPECT_EQ(poll().loss, 2);
  EXPECT_EQ(poll().grad_norm, 8);
  folder_.write("a/metrics/train/loss", "5 3\n", std::ios::app);
  EXPECT_EQ(poll().loss, 1.5);
  EXPECT_EQ(poll().loss_points, 3);
  EXPECT_EQ(logs_->verdict().series.size(), 2);
}

TEST_F(TrackerFolder, MlflowMetricsWithoutStepsAreCounted) {
  write_mlflow_run("a", 5);
  folder_.write("a/metrics/loss", "1767225601000 3.0 0\n1767225602000 2.0 0\n1767225602000 2.0 0\n");
  const Verdict verdict = check();
  EXPECT_EQ(verdict.progress.position.value_or(Position{}).index, 2);
  EXPECT_EQ(verdict.failure.value_or(Failure{}).cause, Cause::preempted);
}

}  // namespace
}  // namespace trainsitter

#include <gmock/gmock.h>

#include <random>

#include "logs/line_template.hpp"
#include "support/read_log.hpp"

namespace trainsitter {
namespace {

using testing::ElementsAre;

// The record of each step from 1 to 6, in which {0} is the step and {1} a loss that falls from 0.9 to 0.4.
std::string six(const std::string& record) {
  std::string log;
  for (int step = 1; step <= 6; ++step) log += fmt::format(fmt::runtime(record), step, (10 - step) / 10.0);
  return log;
}

std::optional<std::int64_t> step_of(const Progress& progress) { return progress.position.value_or(Position{}).step(); }

std::vector<std::string> series_in(const std::string& log) {
  std::vector<std::string> names;
  for (const SeriesSummary& series : judge_log(log).series) names.push_back(series.name);
  return names;
}

TEST(RecordAssembly, EachRecordIsOneReadingAtItsStep) {
  const std::pair<const char*, const char*> cases[] = {
      {"a box with its step last", "------\n| gnorm | 1.5 |\n| loss  | {1} |\n| step  | {0}   |\n------\n"},
      {"a box with groups",
       "-----\n| time/ |  |\n|   iterations | 9 |\n|   total_timesteps | {0} |\n| train/ |  |\n|   loss | {1} |\n"
       "|   grad_norm | 1.5 |\n-----\n"},
      {"a list with its step first", "step: {0}\ngrad_norm: 1.5\nloss: {1}\n"},
      {"a list with its step last", "loss: {1}\ngrad_norm: 1.5\nstep: {0}\n"},
      {"under a heading", "[step={0}/9]\n    optim/grad_norm=1.5\n    train/CE loss={1}\n    train/Z loss=0.01\n"},
      {"the generator's loss comes second",
       "-> STEP: {0}\n  > loss_disc: 3.5\n  > loss_gen: {1} (0.7)\n  > gnorm: 1.5\n"},
      {"words among the numbers", "Result:\n  loss: {1}\n  host: a\n  grad_norm: 1.5\n  training_iteration: {0}\n"},
      {"a stamp before mpirun's tag",
       "Tue Mar  5 10:00:0{0} 2024[1,0]<stdout>:step {0} loss {1} gnorm 1.5\n"
       "Tue Mar  5 10:00:0{0} 2024[1,1]<stdout>:step {0} loss 7.5 gnorm 2.5\n"},
      {"a stamp and a host before torchrun's",
       "2024-03-05T10:00:0{0}Z a: [rank0]: step {0} loss {1} gnorm 1.5\n"
       "2024-03-05T10:00:0{0}Z b: [rank1]: step {0} loss 7.5 gnorm 2.5\n"},
      {"ranks that name themselves", "step {0} rank: 0 loss {1} gnorm 1.5\nstep {0} rank: 1 loss 7.5 gnorm 2.5\n"},
      {"a summary at the same step", "step {0} loss {1} gnorm 1.5 lr 0.1\nstep {0} loss 7.5 gnorm 2.5\n"}};
  for (const auto& [name, record] : cases) {
    const Progress progress = judge_log(six(record)).progress;
    EXPECT_EQ(step_of(progress), 6) << name;
    EXPECT_EQ(progress.loss, 0.4) << name;
    EXPECT_EQ(progress.grad_norm, 1.5) << name;
    EXPECT_EQ(progress.loss_points, 6) << name;
  }
}

TEST(RecordAssembly, ABlockThatIsHalfWrittenWaitsForItsRest) {
  SourceAnalysis analysis{"log", {}};
  TextReader reader{analysis.interpreter()};
  reader.feed(six("---\n| loss | {1} |\n| step | {0} |\n") + "---\n| loss | 0.3 |\n");
  reader.settle();
  reader.feed("| step | 7 |\n");
  reader.settle();
  EXPECT_EQ(step_of(analysis.verdict().progress), 7);
  EXPECT_EQ(analysis.verdict().progress.loss, 0.3);
}

TEST(RecordAssembly, AnErrorAfterABlockIsNotSurvived) {
  EXPECT_TRUE(judge_log(six("step: {0}\nloss: {1}\nacc: 0.5\n") + "RuntimeError: it is 0.5\n").failure);
}

TEST(RecordAssembly, ListsAreSeries) {
  const std::pair<const char*, const char*> cases[] = {
      {"a history", "INFO {'val_loss': [1.5, 1.4, 1.3], 'loss': [0.9, 0.6, 0.4]}\n"},
      {"printed as it grows", "train losses: [0.9]\ntrain losses: [0.9, 0.6]\ntrain losses: [0.9, 0.6, 0.4]\n"},
      {"without names",
       "INFO [0.9, 1.5, 2.5, 0, 0.001]\nINFO [0.6, 1.5, 2.5, 50, 0.001]\nINFO [0.4, 1.5, 2.5, 99, 0.001]\n"}};
  for (const auto& [name, log] : cases) {
    const Progress progress = judge_log(log).progress;
    EXPECT_EQ(progress.loss, 0.4) << name;
    EXPECT_EQ(progress.loss_points, 3) << name;
  }
}

TEST(RecordAssembly, AListBesideAStepIsNoSeries) {
  EXPECT_EQ(judge_log(six("step {0} loss: [{1}, 7.5]\n")).progress.loss_points, 6);
}

TEST(RecordAssembly, ALineThatLostOneCounterKeepsItsPlace) {
  const std::string whole = six("step:1{0} loss:{1} global_step:1{0}\n");
  EXPECT_EQ(judge_log(whole + "step:17 loss:0.3 val/a\n").progress.loss_points, 7);
  EXPECT_EQ(judge_log("step:9 loss:1.5 val/a\n" + whole).progress.loss_points, 7);
}

TEST(RecordAssembly, RowsOfOneStepThatDifferAreAllRead) {
  const Progress progress =
      judge_log(six("{{\"step\": {0}, \"loss\": 0.95}}\n{{\"step\": {0}, \"loss\": {1}}}\n")).progress;
  EXPECT_EQ(progress.loss, 0.4);
  EXPECT_EQ(progress.loss_points, 12);
}

TEST(RecordAssembly, ASecondLineOfAStepAddsItsFields) {
  EXPECT_THAT(series_in(six("step {0} loss {1}\nstep {0} loss {1} val_acc 0.5\n")), ElementsAre("loss", "val_acc"));
}

TEST(RecordAssembly, ANullIsNotFiniteOnlyIfItLasts) {
  const std::string finite = six("{{\"step\": {0}, \"loss\": {1}}}\n");
  const std::string nulls = six("{{\"step\": 1{0}, \"loss\": null}}\n") + six("{{\"step\": 2{0}, \"loss\": null}}\n");
  const Verdict lasting = judge_log(finite + nulls);
  ASSERT_EQ(lasting.findings.size(), 1);
  EXPECT_EQ(lasting.findings[0].step, 11);
  EXPECT_FALSE(lasting.failure) << "it is no proof";
  EXPECT_EQ(judge_log(finite + nulls + "{\"step\": 30, \"loss\": 0.3}\n").status(), Status::ok);

  std::string sparse;
  for (int step = 0; step < 100; ++step)
    sparse += fmt::format("{{\"step\": {}, \"loss\": {}}}\n", step, step % 20 == 0 ? "0.5" : "null");
  EXPECT_EQ(judge_log(sparse).status(), Status::ok);
}

TEST(RecordAssembly, TheRowsOfOneStepDoNotMakeATroubleLast) {
  std::string log = six("step {0} loss {1}\n");
  for (int row = 0; row < 8; ++row) log += row % 2 == 0 ? "step 7 loss nan\n" : "step 7 loss inf\n";
  const Verdict verdict = judge_log(log);
  EXPECT_EQ(verdict.findings.at(0).kind, FindingKind::non_finite);
  EXPECT_FALSE(verdict.failure);
}

TEST(RecordAssembly, OnlyAWholeNumberWithoutAUnitIsATotal) {
  const std::pair<const char*, std::optional<std::int64_t>> cases[] = {{"Time for train steps: 120s", std::nullopt},
                                                                       {"total steps: 122.4", std::nullopt},
                                                                       {"max_steps: 1e3", 1000},
                                                                       {"max_steps: 20k", 20000}};
  for (const auto& [line, total] : cases) {
    const Progress progress = judge_log(std::string{line} + "\nstep 7 loss 0.5\n").progress;
    EXPECT_EQ(progress.position.value_or(Position{}).total_steps, total) << line;
  }
}

TEST(RecordAssembly, ABarAboveAllReadingsGivesTheLastStep) {
  const std::string readings =
      six("{{'loss': {1}, 'epoch': 0.{0}}}\n") + "{'train_runtime': 61.0, 'train_loss': 0.6}\n";
  EXPECT_EQ(step_of(judge_log("100%|###| 90/90 [01:01<00:00, 1.5it/s]\n" + readings).progress), 90);
  EXPECT_EQ(step_of(judge_log("100%|###| 90/90 [00:02<00:00, 45it/s]\n" + readings).progress), std::nullopt);
}

TEST(RecordAssembly, SettingsAndChatterAreNoSeries) {
  const std::string log =
      "trainer: amp=True, cache=False, val=True, plots=True, box=7.5, lr0=0.01, epochs=9\n"
      "hyperparameters: box=0.05, momentum=0.9\n" +
      six("(train.py:41) INFO step {0} loss {1}\nUsing {0} workers\n  \"dropout\": 0.1,\nsaved\n");
  EXPECT_THAT(series_in(log), ElementsAre("loss"));
}

TEST(RecordAssembly, AValueThatChangesBetweenReadingsIsASeriesFromItsFirstPoint) {
  const Verdict verdict = judge_log(six("step {0} loss {1}\nsparsity: 0.{0}\n"));
  ASSERT_EQ(verdict.series.size(), 2);
  EXPECT_EQ(verdict.series[1].points, 6);
}

TEST(RecordAssembly, TheLossIsFoundAmongThousandsOfMetrics) {
  std::string fields;
  for (int layer = 0; layer < 5000; ++layer) fields += fmt::format("layer_{}/norm 0.5 | ", layer);
  const Progress progress = judge_log(six("step {0} | " + fields + "loss {1}\n")).progress;
  EXPECT_EQ(progress.loss, 0.4);
  EXPECT_EQ(progress.grad_norm, std::nullopt);
}

TEST(LineTemplate, ReadsWhatTheLexerDoesWhateverTheDigits) {
  std::mt19937 random{1};
  LexedLine lexed;
  std::vector<double> values;
  int matched = 0;
  for (std::string line : {"2026-01-01 12:00:00 step 1234 loss -1.2345 lr 2.00e-04 tok/s 36,000",
                           "top5 0,125 and 1,234.5 or 2020-11-12, 1.5E+10 12:30 [1,2] 0.123456789012345678"}) {
    lex_line(line, lexed);
    const std::string skeleton = lexed.skeleton;
    DigitTemplate digits{line, lexed.spans};
    for (int round = 0; round < 20000; ++round) {
      std::string other = line;
      for (char& c : other) c = is_digit(c) && random() % 8 == 0 ? static_cast<char>('0' + random() % 10) : c;
      if (!digits.read(other, values)) continue;
      ++matched;
      lex_line(other, lexed);
      ASSERT_EQ(lexed.skeleton, skeleton) << other;
      ASSERT_EQ(values, lexed.values) << other;
    }
  }
  EXPECT_GT(matched, 10000);
}

}  // namespace
}  // namespace trainsitter

#include <gmock/gmock.h>

#include "support/read_log.hpp"

namespace trainsitter {
namespace {

struct ReadCase {
  const char* name;
  const char* log;
  std::optional<std::int64_t> step;
  double loss;
  std::int64_t points = 1;
  std::optional<std::int64_t> total = std::nullopt;
};

void expect_read(std::initializer_list<ReadCase> cases) {
  for (const ReadCase& c : cases) {
    const Progress progress = judge_log(c.log).progress;
    const Position position = progress.position.value_or(Position{});
    EXPECT_EQ(position.step(), c.step) << c.name;
    EXPECT_EQ(progress.loss, c.loss) << c.name;
    EXPECT_EQ(progress.loss_points, c.points) << c.name;
    EXPECT_EQ(position.total_steps, c.total) << c.name;
  }
}

TEST(TextReading, EveryNumericFieldBecomesASeries) {
  const Verdict verdict = judge_log(
      "[2026-01-01 12:00:00] [INFO] step 100 | loss 2.3456 | lr 2.00e-04 | gnorm 0.912 | tok/s 36,000 | mem 48.3GB\n");
  std::map<std::string, double> last;
  for (const SeriesSummary& series : verdict.series) last[series.name] = series.last;
  EXPECT_EQ(last, (std::map<std::string, double>{
                      {"loss", 2.3456}, {"lr", 2e-4}, {"gnorm", 0.912}, {"tok/s", 36000}, {"mem", 48.3}}));
  EXPECT_EQ(verdict.progress.grad_norm, 0.912);
}

TEST(TextReading, NamesAndValues) {
  expect_read({
      {"equals signs", "step=7 train_loss=0.25 acc=0.9\n", 7, 0.25},
      {"commas, and no table", "step:7,loss:0.25\n", 7, 0.25},
      {"no line end", "iter 7: loss 0.25", 7, 0.25},
      {"tensor", "Step: 7, Loss: tensor(0.5, device='cuda:0', grad_fn=<Mean>)\n", 7, 0.5},
      {"NumPy", "{'step': 7, 'loss': np.float32(0.5)}\n", 7, 0.5},
      {"quoted numbers", R"({"num_updates": "1e+06", "loss": "1.5"})", 1000000, 1.5},
      {"thousands", "step 3,559 of 10,000 loss 1.5\n", 3559, 1.5, 1, 10000},
      {"current and average", "iter: 7  loss: 0.5 (0.75)\n", 7, 0.5},
      {"a name that is a value", R"({"step": 7, "key": "train_loss", "value": 0.5})", 7, 0.5},
      {"nested JSON", R"({"step": 7, "val": {"loss": 9.0}, "train": {"loss": 0.5}})", 7, 0.5},
      {"a line inside JSON", R"({"level": "info", "message": "step 7 loss 0.5"})", 7, 0.5},
      {"glued to its name", "step7 loss0.5\n", 7, 0.5},
      {"in a sentence", "Training loss at step 200: 1.25\n", 200, 1.25},
      {"a counter after its number", "After 300 steps the loss is 1.25\n", 300, 1.25},
      {"Chinese", "步数：7，训练损失：0.5，验证损失：0.9\n", 7, 0.5},
      {"Japanese", "ステップ 7 損失： 0.5\n", 7, 0.5},
      {"Korean", "스텝: 7, 검증 손실: 0.9, 학습 손실: 0.5\n", 7, 0.5},
      {"colours", "\x1b[31mstep: 7 \x1b[1;32mloss:\x1b[0m 0.5\n", 7, 0.5},
      {"invalid bytes", "\xFF\xC0 step 7 \xE9 loss 0.5\n", 7, 0.5},
      {"negative", "step 7 - actor/pg_loss:-0.25 - critic/vf_loss:0.5\n", 7, -0.25},
      {"records glued together", "step 1 loss 0.5 step 2 loss 0.25\n", 2, 0.25, 2},
      {"dictionaries glued together", "{'step': 1, 'loss': 0.5}{'step': 2, 'loss': 0.25}\n", 2, 0.25, 2},
      {"a logger called test", "2026-01-01 10:00:00 - test - INFO - step 7 loss 0.5\n", 7, 0.5},
      {"a rank of so many", "(0/4) Epoch 1, batch 50, loss=0.5\n", 50, 0.5},
      {"rounded steps", "step:12K loss:0.5\nstep:12K loss:0.25\n", 12000, 0.25, 2},
      {"full-width digits", "step ７ loss ０．５\n", 7, 0.5},
      {"bare counters", "[1,  2000] loss: 2.5\n[1,  4000] loss: 2.25\n", 4000, 2.25, 2},
      {"a step on the line above", "Step 10\nloss: 0.5\nStep 20\nloss: 0.25\n", 20, 0.25, 2},
      {"one name a row", "| total_timesteps | 2048 |\n|    loss   | 0.5 |\n", 2048, 0.5},
  });
}

TEST(TextReading, LessUsualWording) {
  expect_read({
      {"an average of something", "Region 1 Obj: -nan, count: 0\n7: 0.75, 0.5 avg, 0.001 rate, 9 images\n", 7, 0.5},
      {"a weighted part",
       "Iteration 7, loss = 0.5\noutput #0: loss_a = 0.1 (* 2 = 0.2 loss)\nout #1: loss_b = 0.3 (* 1 = 0.3 loss)\nout "
       "#2: loss_c = 0.0 (* 1 = 0.0 loss)\n",
       7, 0.5},
      {"a name outside its group", R"({"name": "loss", "data": {"step": 7, "value": 0.5}})", 7, 0.5},
      {"a generator's part", "iter: 7 l_g_pix: 0.5 l_d_real: 0.9\n", 7, 0.5},
      {"two generators", "(epoch: 1, iters: 7) D_A: 0.1 G_A: 0.5 G_B: 0.2\n", 7, 0.5},
      {"a sign for the steps", "E    #    LOSS NER  SCORE\n0    7    0.5    0.1\n", 7, 0.5},
      {"a copy from another host", "[7] speed=1.5, loss=0.5\n[7] speed=1.6, loss=0.5\n", 7, 0.5},
      {"thousands by letter", "step 20k/100k loss 0.5\n", 20000, 0.5, 1, 100000},
      {"a total by letter", "step 20/1M loss 0.5\n", 20, 0.5, 1, 1000000},
      {"underscores", "step 12_000 loss 0.5\n", 12000, 0.5},
      {"Julia's exponent", "step 7 loss = 2.5f-1\n", 7, 0.25},
      {"two phases", "step 7 val/train loss: 0.9/0.5\n", 7, 0.5},
      {"two phases after the name", "step 7 loss (train/val) = 0.5 / 0.9\n", 7, 0.5},
      {"two names", "step 7 acc/loss: 0.9/0.5\n", 7, 0.5},
      {"a group is no second name", "step 7 train/loss: 0.5/0.9\n", 7, 0.5},
      {"the step within", "Train loss 7 0.5 Grad Norm 1.5\n", 7, 0.5},
      {"the name after", "7: 0.4, 0.5 avg loss, 0.001 rate\n", 7, 0.5},
      {"an ordinal", "7th iteration, loss = 0.5\n", 7, 0.5},
      {"a qualified count", "After 7 training steps, loss is 0.5\n", 7, 0.5},
      {"after glog's prefix", "I0101 12:00:00.123456 1400 writer.py:48] [7] loss=0.5\n", 7, 0.5},
      {"after dots", "Step... (7 | Loss: 0.5)\n", 7, 0.5},
      {"before a fractional epoch", "7/900 (epoch 0.25), train_loss = 0.5\n", 7, 0.5, 1, 900},
      {"the epoch before the slash", "Batch 0/100 loss 0.9\nBatch 0/200 loss 0.5\n", 200, 0.5, 2},
      {"a possessive", "[7]\ttraining's binary_logloss: 0.5\tvalid_1's binary_logloss: 0.9\n", 7, 0.5},
      {"TensorFlow", "step 7 loss: <tf.Tensor: shape=(), dtype=float32, numpy=0.5>\n", 7, 0.5},
      {"Paddle", "step 7 loss: Tensor(shape=[1], place=Place(gpu:0), [0.5])\n", 7, 0.5},
      {"a dictionary over many lines", "Step 7 took 1.5s\n{'a': 0.1,\n 'total_loss': 0.5,\n 'b': 0.1}\n", 7, 0.5},
      {"a step that is a time", "[====>...] Step: 50ms | Loss: 0.5 | Acc: 40.0% (512/1280) 7/391\n", 7, 0.5, 1, 391},
      {"pairs", "OrderedDict([('step', 7), ('loss', 0.5)])\n", 7, 0.5},
      {"Chinese ordinals", "第1轮第7批 loss = 0.5\n", 7, 0.5},
      {"an arrow", "Step 7 Loss → 0.5\n", 7, 0.5},
      {"German", "Schritt 7, Validierungsverlust: 0.9, Trainingsverlust: 0.5\n", 7, 0.5},
      {"Spanish", "paso 7, pérdida de validación: 0.9, pérdida de entrenamiento: 0.5\n", 7, 0.5},
      {"Russian", "Эпоха 1, шаг 7, потери: 0.5\n", 7, 0.5},
  });
}

TEST(TextReading, ARuntimeInEveryLineIsNoEnd) {
  const std::string steps =
      "{'loss': 0.9, 'epoch': 0.1, 'train_runtime': 4.0, 'train_tokens_per_second': 9.5}\n"
      "{'loss': 0.5, 'epoch': 0.2, 'train_runtime': 8.0, 'train_tokens_per_second': 9.5}\n";
  EXPECT_FALSE(judge_log(steps).progress.finished);
  const Progress ended =
      judge_log(steps + "{'train_runtime': 9.0, 'train_samples_per_second': 2.5, 'train_loss': 0.7}\n").progress;
  EXPECT_TRUE(ended.finished);
  EXPECT_EQ(ended.loss, 0.5);
}

TEST(TextReading, ANaNIsSeenHoweverItIsWritten) {
  for (const char* log : {"step 1 loss 0.5\nstep 2 loss -1.#IND\n", "step 1 loss 0.5\nstep 2 loss 1.#QNAN\n",
                          "step:1, loss 0.5\nstep:2, loss nan\n", "第1步，损失值为0.5\n第2步，损失值为nan\n"})
    EXPECT_TRUE(std::isnan(judge_log(log).progress.loss.value_or(0))) << log;
}

TEST(TextReading, TellsALeadingStepFromALabel) {
  expect_read({
      {"steps", "0: loss: 0.9\n0: valid loss 1.5\n0: saving model\n1: loss: 0.7\n2: loss: 0.5\n", 2, 0.5, 3},
      {"tasks", "0: starting\n1: starting\n0: loss: 0.9\n1: loss: 0.8\n0: loss: 0.5\n1: loss: 0.4\n", std::nullopt, 0.5,
       2},
  });
  std::string after_a_list = "0: cat\n1: dog\n";
  for (int step = 1; step <= 99; ++step) after_a_list += fmt::format("{}: loss: 2.{}\n", step, 999 - step);
  EXPECT_EQ(judge_log(after_a_list).progress.position.value_or(Position{}).step(), 99);
}

TEST(TextReading, FindsTheTrainingLoss) {
  expect_read({
      {"not its scale", "iteration 7/ 100 | loss scale: 4096.0 | lm loss: 2.5E+00\n", 7, 2.5, 1, 100},
      {"not a part", "iter: 7 loss_cls: 0.1 total_loss: 0.5 loss_box: 0.4\n", 7, 0.5},
      {"not validation", "step 7 loss 0.5\nstep 7 val_loss 0.9\nTest: [1/5] Loss: 0.8\nValidation loss: 0.7\n", 7, 0.5},
      {"not the best so far", "step 7 loss 0.5\nSaving the best model, loss 0.1\n", 7, 0.5},
      {"not under a heading", "Epoch 1/9\nTraining...\n loss: 0.5\nValidating...\n loss: 0.9\n", std::nullopt, 0.5},
      {"a cost in a sentence", "Cost after iteration 100: 0.5\n", 100, 0.5},
      {"not the evaluation's total", "max_steps: 1000\neval:\n  max_steps: 50\nstep 7 loss 0.5\n", 7, 0.5, 1, 1000},
      {"not a setting", "loss: 1.0\naux_loss_weight: 0.1\nstep 1 loss 0.5\nstep 2 loss 0.25\n", 2, 0.25, 2},
      {"not a summary", "step 1 loss 0.5\nstep 2 loss 0.25\nEpoch 1 finished, average loss 0.375\n", 2, 0.25, 2},
      {"not a closing average",
       "{'loss': 0.5, 'epoch': 1.0}\n{'train_runtime': 9.0, 'train_loss': 0.75, 'epoch': 1.0}\n", std::nullopt, 0.5},
      {"not an evaluation after the epochs", "Epoch 1/1\n9/9 - 1s - loss: 0.5\n3/3 - 0s - loss: 0.9\n", 9, 0.5, 1, 9},
  });
}

TEST(TextReading, CountsEachReadingOnce) {
  expect_read({
      {"printed twice", "INFO:train:step 1 loss 0.5\nstep 1 loss 0.5\nINFO:train:step 2 loss 0.25\nstep 2 loss 0.25\n",
       2, 0.25, 2},
      {"labelled ranks",
       "[rank0]: step 1 loss 0.5\n[rank0]: step 2 loss 0.25\n[rank1]: step 1 loss 0.6\n[rank1]: step 2 loss 0.3\n", 2,
       0.25, 2},
      {"srun", " 0: step 1 loss 0.5\n 1: step 1 loss 0.6\n 0: step 2 loss 0.25\n", 2, 0.25, 2},
      {"Ray", "\x1b[36m(Worker pid=12)\x1b[0m step 1 loss 0.5\n", 1, 0.5},
      {"a redrawn bar",
       "\r 10%|#  | 1/10 [00:01<00:09, 1.0it/s, loss=0.9]\r 10%|#  | 1/10 [00:01<00:09, 1.0it/s, loss=0.5]", 1, 0.5, 1,
       10},
      {"a step run again", "step 1 loss 0.5\nstep 2 loss 0.4\nstep 3 loss 0.3\nstep 2 loss 0.4\n", 2, 0.4, 4},
  });
}

TEST(TextReading, TellsAGlobalStepFromACounterWithinAnEpoch) {
  expect_read({
      {"Keras",
       "Epoch 1/3\n 1/4 ━━━━ 1s 5ms/step - loss: 0.9\b\b\b\r 4/4 ━━━━ 1s 5ms/step - loss: 0.75 - val_loss: 0.8\n"
       "Epoch 2/3\n 2/4 [====>.....] - ETA: 1s - loss: 0.5\n",
       6, 0.5, 3, 12},
      {"starts again", "Epoch [1/2], Step [100/100], Loss: 0.5\nEpoch [2/2], Step [50/100], Loss: 0.25\n", 150, 0.25, 2,
       200},
      {"goes on", "epoch 1/2 step 50/200 loss 0.5\nepoch 2/2 step 150/200 loss 0.25\n", 150, 0.25, 2, 200},
      {"not known yet", "epoch 1/2 step 50/200 loss 0.5\n", 50, 0.5},
      {"begins in a later epoch", "Epoch: [5] [10/100] loss: 0.5\n", std::nullopt, 0.5},
      {"only epochs", "Epoch 3/10 - Train Loss: 0.5, Val Loss: 0.9\n", std::nullopt, 0.5},
      {"a total in the header", "Namespace(lr=0.1, max_steps=500)\nstep 7 loss 0.5\n", 7, 0.5, 1, 500},
      {"a total that is off", "max_steps: -1\nwarmup_steps: 50\nstep 7 loss 0.5\n", 7, 0.5},
  });
}

TEST(TextReading, SeesANanWithKerasStrayHeadingOnIt) {
  const Verdict verdict = judge_log(
      "Epoch 1/9\n3/4 [=====>.] - loss: 0.5Epoch 1/9\n4/4 [=======] - loss: 0.5\n"
      "Epoch 2/9\n3/4 [=====>.] - loss: nanEpoch 1/9\n");
  EXPECT_EQ(verdict.progress.position.value_or(Position{}).step(), 7);
  EXPECT_EQ(verdict.findings.at(0).kind, FindingKind::non_finite);
}

TEST(TextReading, FollowsSkippedStepsThatHaveNoLoss) {
  std::string log = "iteration 1/99 | lm loss: 2.5 | grad norm: 0.5\n";
  for (int step = 2; step <= 9; ++step)
    log += fmt::format("iteration {}/99 | loss scale: 1.0 | grad norm: nan\n", step);
  const Verdict verdict = judge_log(log);
  EXPECT_EQ(verdict.progress.position.value_or(Position{}).step(), 9);
  EXPECT_EQ(verdict.progress.loss, 2.5);
  EXPECT_THAT(verdict.findings.back().message, testing::HasSubstr("stays non-finite"));
}

TEST(TextReading, TakesTheTrainersStepFromItsBar) {
  expect_read({
      {"redrawn after the reading",
       "\r 7%|#  | 7/100 [00:01<00:09, 9it/s]\r     \r{'loss': 0.5, 'epoch': 0.1}\n\r 10%|#  | 10/100 [00:01<00:09, "
       "9it/s]",
       10, 0.5, 1, 100},
      {"not redrawn",
       "\r 10%|#  | 10/100 [00:01<00:09, 9it/s]{'loss': 0.5, 'epoch': 0.1}\n\r 11%|#  | 11/100 [00:01<00:09, 9it/s]",
       10, 0.5, 1, 100},
      {"another bar", "Loading shards: 100%|###| 4/4 [00:01<00:00, 9it/s]\n{'loss': 0.5, 'epoch': 0.1}\n", std::nullopt,
       0.5},
  });
}

// Ten draws of a bar that ends at 50,000.
std::string bar_without_loss(std::string_view label, std::string_view rate) {
  std::string log;
  for (int tenth = 1; tenth <= 10; ++tenth)
    log += fmt::format("\r{}: {}%|###| {}/50000 [00:01<00:01, {}]", label, 10 * tenth, 5000 * tenth, rate);
  return log + "\n";
}

TEST(TextReading, ABarOverADataSetIsNoStep) {
  for (const char* label :
       {"Tokenizing train dataset", "Tokenizing train dataset (num_proc=8)", "Adding EOS to train dataset",
        "Packing train dataset", "Applying chat template to train dataset", "Train dataset reference log probs",
        "Generating train split", "Map", "Loading training images", "Processing train_data", "Tokenizing batches",
        "Step 1/3: Tokenizing", "train: Scanning labels", "Download progress", "data/train-00000-of-00004.parquet",
        "Loading checkpoint shards"}) {
    EXPECT_FALSE(judge_log(bar_without_loss(label, "41000.00 examples/s")).progress.position) << label;
  }
}

TEST(TextReading, ABarThatCountsBytesIsNoStep) {
  for (const char* rate : {"41.0MB/s", "980kB/s", "?B/s"})
    EXPECT_FALSE(judge_log(bar_without_loss("train-images-idx3-ubyte", rate)).progress.position) << rate;
}

TEST(TextReading, ATrainingBarNeedsNoLossAndMayCountSamples) {
  for (const char* label : {"Training", "Train", "Epoch 1/1", "Steps", "Training samples", "Training on dataset wiki",
                            "Training with packing", "Epoch 1 (train split)", "Training on part-3.parquet"}) {
    const Progress progress = judge_log(bar_without_loss(label, "41000.00 examples/s")).progress;
    EXPECT_EQ(progress.position.value_or(Position{}).step(), 50000) << label;
  }
}

TEST(TextReading, ABarOverADataSetLendsNoStep) {
  const std::string log = bar_without_loss("Tokenizing train dataset", "9it/s") +
                          "\r 10%|#  | 10/100 [00:01<00:09, 9it/s]{'loss': 0.5, 'epoch': 0.1}\n";
  expect_read({{"the Trainer's bar comes after it", log.c_str(), 10, 0.5, 1, 100}});
}

TEST(TextReading, PairsReadingsWithRedrawsHoweverTwoStreamsInterleave) {
  for (const std::string_view order : {"rbrbrb", "brbrbr", "rrrbbb", "bbbrrr", "rbbrrb", "brr.b.rb", "r.rr.bbb"}) {
    SourceAnalysis analysis{"log", {}};
    analysis.interpreter().expect_two_streams();
    analysis.go_live(time_at(1));
    TextReader out{analysis.interpreter()};
    TextReader err{analysis.interpreter()};
    const auto bar = [](int count) { return fmt::format("\r 1%|#  | {}/99 [00:01<00:09, 9it/s]\r", count); };
    err.feed(bar(1));
    int readings = 0;
    int redraws = 0;
    for (const char next : order) {
      if (next == 'r') out.feed(fmt::format("{{'loss': 0.5, 'epoch': 0.{}}}\n", ++readings));
      if (next == '.') {
        EXPECT_EQ(analysis.interpreter().still_awaits_redraws(time_at(1.5)), readings > redraws);
        analysis.settle();
      }
      redraws += next == 'b' ? 1 : 0;
      if (next == 'b') err.feed("     " + bar(5 * redraws) + bar(5 * redraws + 2));
    }
    const SeriesSummary loss = analysis.verdict().series.at(0);
    EXPECT_EQ((std::array{loss.first_index, loss.last_index, loss.points}), (std::array<std::int64_t, 3>{5, 15, 3}))
        << order;
  }
}

TEST(TextReading, GivesUpOnARedrawThatDoesNotComeAndSoonerForANan) {
  for (const auto& [loss, patience] : {std::pair{"0.5", 2.0}, {"nan", 0.2}}) {
    SourceAnalysis analysis{"log", {}};
    Interpreter& interpreter = analysis.interpreter();
    interpreter.expect_two_streams();
    analysis.go_live(time_at(1));
    TextReader{interpreter}.feed("\r 7%|#  | 7/99 [00:01<00:09, 9it/s]\r");
    TextReader{interpreter}.feed(fmt::format("{{'loss': {}, 'epoch': 0.1}}\n", loss));
    EXPECT_TRUE(interpreter.still_awaits_redraws(time_at(0.95 + patience)));
    EXPECT_FALSE(interpreter.still_awaits_redraws(time_at(1.05 + patience)));
    EXPECT_EQ(analysis.verdict().progress.position.value_or(Position{}).step(), 7);
  }
}

TEST(TextReading, Tables) {
  expect_read({
      {"CSV", "step,loss,val_loss\r\n1,0.5,\r\n1,,0.9\r\n2,0.25,\r\n", 2, 0.25, 2},
      {"TSV", "step\ttrain/loss\n1\t0.5\n2\t0.25\n", 2, 0.25, 2},
      {"a spreadsheet's",
       "\xEF\xBB\xBFMy run;;\n\n\"step\";\"loss\";\"lr\"\n1;0,5;1E-04\n;;\nstep;loss;lr\n2000;1,234;1E-04\n", 2000,
       1.234, 2},
      {"grouped digits", "step,loss\n\"1,000\",\"1,234.5\"\n", 1000, 1234.5},
      {"one metric a row", "step,metric,value\n1,loss,0.5\n1,acc,0.9\n2,loss,0.25\n", 2, 0.25, 2},
      {"a column for the phase", "step,loss,split\n1,0.5,train\n1,0.9,val\n", 1, 0.5},
      {"aligned", "  step    train_loss   val_loss\n     1      0.5          0.9\n     2      0.25         0.8\n", 2,
       0.25, 2},
      {"ruled", "| Step | Training Loss |\n|------|------|\n| 10 | 0.5 |\n", 10, 0.5},
  });
}

TEST(TextReading, JsonDocuments) {
  expect_read({
      {"trainer state",
       "{\n \"global_step\": 20,\n \"log_history\": [\n {\n \"loss\": 0.5,\n \"step\": 10\n },\n {\"loss\": 0.25, "
       "\"step\": 20}\n ],\n \"max_steps\": 50\n}\n",
       20, 0.25, 2, 50},
      {"on one line", R"({"log_history": [{"loss": 0.5, "step": 10}, {"loss": 0.25, "step": 20}], "max_steps": 50})",
       20, 0.25, 2, 50},
      {"torn", "[{\"loss\": 0.5, \"step\": 10},\n{\"loss\": 0.2", 10, 0.5},
      {"columns", R"({"loss": [0.5, 0.25], "val_loss": [0.9, 0.8]})", std::nullopt, 0.25, 2},
      {"settings before text", "{\n \"max_steps\": 50\n}\nstep 7 loss 0.5\n", 7, 0.5, 1, 50},
  });
}

TEST(TextReading, Utf16) {
  std::string log = "\xFF\xFE";
  for (const char c : std::string_view{"step 7 loss 0.5\r\n"}) log.append({c, '\0'});
  EXPECT_EQ(judge_log(log).progress.loss, 0.5);
  EXPECT_EQ(judge_log(log.substr(2)).progress.loss, std::nullopt);
}

TEST(TextReading, PaceComesFromAnyCommonStamp) {
  const std::pair<const char*, const char*> stamps[] = {
      {"2026-01-01 23:59:50,100", "2026-01-02 00:00:10,100"},
      {"2026-01-01T12:00:00Z", "2026-01-01T14:00:20+02:00"},
      {"2026/01/01 12:00:00", "2026/01/01 12:00:20"},
      {"01/31/2026 12:00:00 - INFO -", "01/31/2026 12:00:20 - INFO -"},
      {"[01/31 23:59:50]", "[02/01 00:00:10]"},
      {"I0131 12:00:00.000001 77 train.py:9]", "I0131 12:00:20.000001 77 train.py:9]"},
      {"Jan 31 12:00:00", "Jan 31 12:00:20"},
      {"[1767268800.5]", "[1767268820.5]"}};
  for (const auto& [first, second] : stamps) {
    const Progress progress =
        judge_log(fmt::format("{} step 10/50 loss 0.5\n{} step 20/50 loss 0.4\n", first, second)).progress;
    EXPECT_NEAR(progress.eta.value_or(Seconds{0}).count(), 60, 0.01) << first;
  }
}

TEST(TextReading, TheUserCanOverrideIt) {
  EXPECT_EQ(judge_log("step 7 loss 0.5 bpd 3.5\n", {.read = {.loss = "bpd"}}).progress.loss, 3.5);
  EXPECT_EQ(judge_log("step 7/9 loss 0.5\n", {.read = {.total_steps = 70}}).progress.percent(), 10);
  const Progress progress =
      judge_log("<7~0.5>\nstep 9 loss 9\n", {.read = {.pattern = R"(<(?P<step>\d+)~(?<loss>[\d.]+)>)"}}).progress;
  EXPECT_EQ(progress.loss, 0.5);
  EXPECT_EQ(progress.position->step(), 7);
}

TEST(TextReading, ALogWithoutMetricsIsUnknown) {
  for (const char* log : {"", "hello\n", "Loading 100%|###| 4/4 [00:01<00:00, 9it/s]\n", "a net loss 5 years ago\n"}) {
    const Verdict verdict = judge_log(log);
    EXPECT_EQ(verdict.status(), Status::unknown) << log;
    EXPECT_THAT(verdict.remarks, testing::Contains(testing::HasSubstr("--loss")));
  }
}

TEST(TextReading, LimitsCostOneRemarkEach) {
  std::string log = std::string(3 << 20, 'x') + "\n";
  for (int step = 1; step <= 5000; ++step) log += fmt::format("step {} loss 0.5 name_{}: 1.5\n", step, step);
  const Verdict verdict = judge_log(log);
  EXPECT_EQ(verdict.progress.loss_points, 5000);
  EXPECT_THAT(verdict.remarks, testing::ElementsAre(testing::HasSubstr("1 MiB"), testing::HasSubstr("4,096 series")));
  EXPECT_THAT(judge_log("[{\"a\":" + std::string(1000, '[')).remarks,
              testing::Contains(testing::HasSubstr("deeper than 64")));
}

}  // namespace
}  // namespace trainsitter

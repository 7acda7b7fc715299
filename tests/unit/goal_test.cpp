#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "support/read_log.hpp"

namespace trainsitter {
namespace {

using Fields = std::function<std::string(int step, double noise)>;

std::string log_of(const Fields& fields, int from = 1, int to = 300, unsigned seed = 1) {
  std::mt19937 random{seed};
  std::string log;
  for (int step = from; step <= to; ++step) {
    double noise = -3;
    for (int draw = 0; draw < 6; ++draw) noise += static_cast<double>(random() % 1001) / 1000;
    log += fmt::format("step {} {}\n", step, fields(step, noise * std::sqrt(2)));
  }
  return log;
}

std::string alarms_in(const std::string& log) {
  std::vector<std::string> kinds;
  for (const Finding& finding : judge_log(log).findings) {
    if (finding.severity != Severity::info) kinds.emplace_back(name_of(finding.kind));
  }
  return join(kinds, " ");
}

double learning(int step) { return 0.5 + 4 * std::exp(-step / 60.0); }
double rising(int step) { return 0.8 - 0.6 * std::exp(-step / 60.0); }

TEST(Goal, IsInferredFromTheNames) {
  const struct {
    const char* fields;
    const char* name;
    Direction direction;
  } cases[] = {{"acc 0.5 val_loss 0.5", "val_loss", Direction::min},
               {"val_loss 0.5 val_acc 0.5", "val_acc", Direction::max},
               {"test_acc 0.5 val_acc 0.5", "val_acc", Direction::max},
               {"val_top5 0.5 val_top1 0.5", "val_top1", Direction::max},
               {"eval_loss 0.5 eval_wer 0.5", "eval_wer", Direction::min},
               {"eval_ppl 0.5 eval_loss 0.5 eval_runtime 0.5", "eval_loss", Direction::min},
               {"metrics/mAP50 0.5 metrics/mAP50-95 0.5", "metrics/mAP50-95", Direction::max},
               {"val_loss 0.5 best_val_acc 0.5", "val_loss", Direction::min},
               {"val_brier_score 0.5 val_loss 0.5", "val_loss", Direction::min},
               {"rewards/rejected 0.5 eval_loss 0.5", "eval_loss", Direction::min},
               {"reward_std 0.5 reward 0.5", "reward", Direction::max},
               {"critic/score/max 0.5 critic/score/mean 0.5", "critic/score/mean", Direction::max}};
  for (const auto& c : cases) {
    const Goal goal = judge_log(fmt::format("step 1 loss 0.9 {}\n", c.fields)).progress.goal.value_or(Goal{});
    EXPECT_EQ(goal.name, c.name) << c.fields;
    EXPECT_EQ(goal.direction, c.direction) << c.fields;
  }
  EXPECT_FALSE(judge_log("step 1 loss 0.9 acc 0.5\n").progress.goal);
}

TEST(Goal, CanBeNamed) {
  const std::string log = "step 1 loss 0.9 val_acc 0.1 elo 900\nstep 2 loss 0.8 val_acc 0.2 elo 950\n";
  const auto goal_with = [&](const char* name) { return judge_log(log, {.read = {.goal = name}}).progress.goal; };
  EXPECT_EQ(goal_with("elo:max").value_or(Goal{}).best, 950);
  EXPECT_EQ(goal_with("elo:min").value_or(Goal{}).best, 900);
  EXPECT_EQ(goal_with("elo").value_or(Goal{.best = 1}).best, std::nullopt);
  EXPECT_EQ(goal_with("loss").value_or(Goal{}).best, 0.8);
  EXPECT_FALSE(goal_with("bleu"));
}

TEST(Goal, ABatchOfAnEvaluationIsNoPoint) {
  const std::string batches = "step 1 loss 0.9\nTest: [1/4] Acc: 99.0 (99.0)\nTest: [2/4] Acc: 41.0 (70.0)\n";
  EXPECT_EQ(judge_log(batches + "Test: [4/4] Acc: 80.0 (65.0)\n").progress.goal.value_or(Goal{}).best, 65);
  EXPECT_EQ(judge_log(batches + " * Acc 64.0\n").progress.goal.value_or(Goal{}).best, 64);
  EXPECT_FALSE(judge_log(batches).progress.goal);
}

TEST(Goal, IsReadUnderAHeading) {
  for (const char* heading :
       {"Validating...", "Evaluation on dev set:", "--- Eval (epoch 3) ---", "Results on test set"}) {
    const Progress progress =
        judge_log(fmt::format("loss: 0.9\nloss: 0.8\n{}\n  loss: 1.5\n  acc: 0.7\n", heading)).progress;
    EXPECT_EQ(progress.loss, 0.8) << heading;
    EXPECT_EQ(progress.goal.value_or(Goal{}).best, 0.7) << heading;
  }
}

TEST(Goal, TheBestIsNotTheLuckiestBatch) {
  const Progress noisy = judge_log(log_of([](int, double noise) {
                           return fmt::format("loss {} reward {}", 2 + noise / 4, 2 + noise / 4);
                         })).progress;
  EXPECT_NEAR(noisy.best_loss.value_or(0), 1.9, 0.1);
  EXPECT_NEAR(noisy.goal.value_or(Goal{}).best.value_or(0), 2.1, 0.1);
  const Progress smooth =
      judge_log(log_of([](int step, double) { return fmt::format("loss {}", learning(step)); })).progress;
  EXPECT_EQ(smooth.best_loss, smooth.loss);
}

TEST(NonFinite, AdviceKnowsWhetherThereIsAnythingToGoBackTo) {
  const std::string broken = "step 2 loss nan\nstep 3 loss nan\nstep 4 loss nan\n";
  const auto advice_on = [](const std::string& log) { return judge_log(log).failure.value_or(Failure{}).advice; };
  EXPECT_THAT(advice_on("step 1 loss 0.5\n" + broken), testing::HasSubstr("Resume from a checkpoint"));
  EXPECT_THAT(advice_on(broken), testing::Not(testing::HasSubstr("Resume from a checkpoint")));
}

struct AlarmCase {
  const char* name;
  const char* want;
  Fields fields;
};

void expect_alarms(std::initializer_list<AlarmCase> cases) {
  for (const AlarmCase& c : cases) {
    for (unsigned seed = 1; seed <= 20; ++seed)
      ASSERT_EQ(alarms_in(log_of(c.fields, 1, 300, seed)), c.want) << c.name << ", seed " << seed;
  }
}

TEST(NotLearning, IsToldFromASlowStart) {
  expect_alarms({
      {"no gradient", "not_learning", [](int, double) { return "loss 3.21 grad_norm 0.0"; }},
      {"no gradient, and batches differ", "not_learning",
       [](int, double noise) { return fmt::format("loss {} grad_norm 0.0", 3 + noise / 10); }},
      {"a gradient that is not measured", "",
       [](int step, double noise) { return fmt::format("loss {} grad_norm 0.0", learning(step) + noise / 50); }},
      {"chance among ten", "not_learning",
       [](int, double noise) { return fmt::format("loss {}", 2.3026 + noise / 200); }},
      {"chance among a vocabulary", "not_learning",
       [](int, double noise) { return fmt::format("loss {}", 10.8 + noise / 100); }},
      {"a warm-up at chance", "",
       [](int step, double noise) {
         return fmt::format("loss {}", 0.6931 - std::max(0, step - 100) / 1e3 + noise / 999);
       }},
      {"it has learnt its way to ln 2", "",
       [](int step, double noise) { return fmt::format("loss {}", 0.6931 + 4 * std::exp(-step / 9.0) + noise / 999); }},
      {"a fine-tune that ends at ln 5", "",
       [](int step, double noise) {
         return fmt::format("loss {}", 1.609 + 0.3 * std::exp(-step / 30.0) + noise / 99);
       }},
      {"level at another value", "", [](int, double noise) { return fmt::format("loss {}", 1.85 + noise / 100); }},
      {"no boxes", "not_learning",
       [](int step, double) { return fmt::format("loss {} loss_bbox 0.0", learning(step)); }},
      {"a part that is off", "", [](int step, double) { return fmt::format("loss {} aux_loss 0.0", learning(step)); }},
      {"a margin loss", "",
       [](int step, double noise) { return fmt::format("loss {}", step == 5 || (step > 9 && noise > 1) ? 0.0 : 0.4); }},
  });
}

std::string policy(double reward, double kl = 0.01, double entropy = 1, double length = 500) {
  return fmt::format("pg_loss 0.01 reward {} kl {} entropy {} response_length {}", reward, kl, entropy, length);
}

TEST(RewardCollapse, IsToldFromNoise) {
  expect_alarms({
      {"it learns", "", [](int step, double noise) { return policy(rising(step) + noise / 10); }},
      {"it is only noise", "", [](int, double noise) { return policy(0.2 + noise / 5); }},
      {"rare successes", "", [](int, double noise) { return policy(noise > 0.5 ? 1 : 0); }},
      {"a dip", "", [](int step, double noise) { return policy(step / 5 == 30 ? 0 : rising(step) + noise / 20); }},
      {"penalties at first", "",
       [](int step, double noise) { return policy(std::abs(step - 80) / 20.0 - 4.5 + noise / 20); }},
      {"a harder task", "",
       [](int step, double noise) { return policy((step > 200 ? step / 200.0 - 0.9 : rising(step)) + noise / 50); }},
      {"it falls for good", "reward_collapse",
       [](int step, double noise) { return policy((step > 200 ? 0.05 : rising(step)) + noise / 20); }},
      {"KL grows by degrees", "", [](int step, double noise) { return policy(rising(step) + noise / 20, step / 8.0); }},
      {"KL explodes", "reward_collapse",
       [](int step, double noise) { return policy(0.5 + noise / 20, step > 200 ? 900 : 0.01); }},
      {"entropy goes", "reward_collapse",
       [](int step, double noise) { return policy(0.5 + noise / 20, 0.01, step > 200 ? 0.001 : 1); }},
      {"responses go", "reward_collapse",
       [](int step, double noise) { return policy(0.5 + noise / 20, 0.01, 1, step > 200 ? 2 : 500); }},
      {"short answers are rewarded", "",
       [](int step, double noise) { return policy(rising(step) + noise / 50, 0.01, 1, step > 200 ? 2 : 500); }},
      {"DPO's rejected answers", "",
       [](int step, double) { return fmt::format("loss {} rewards/rejected {}", learning(step), 1 - step / 50.0); }},
      {"the loss climbs beside a reward", "divergence",
       [](int step, double) {
         return fmt::format("loss {} reward 0.5", learning(step) + std::max(0, step - 200) / 5.0);
       }},
      {"a value loss grows with the reward", "",
       [](int step, double) {
         return fmt::format("loss {} reward {}", learning(step) + std::max(0, step - 200) / 5.0, step);
       }},
  });
}

TEST(LostWeights, AreADivergence) {
  const auto from = [](int first) {
    return [=](int step, double) { return fmt::format("loss {}", learning(step - first)); };
  };
  const std::string before = log_of(from(0));
  EXPECT_THAT(alarms_in(before + log_of(from(280), 281, 400)), testing::HasSubstr("divergence"));
  EXPECT_EQ(alarms_in(before + log_of(from(0), 281, 400)), "") << "a sound resume";
  EXPECT_EQ(alarms_in(before + before), "") << "a second launch";

  const std::string resumed = "Resuming from a.pt\nstep 1 loss 0.5\n";
  EXPECT_EQ(alarms_in(resumed + log_of(from(0), 2, 40)), "divergence");
  EXPECT_EQ(
      alarms_in(resumed + log_of([](int, double noise) { return fmt::format("loss {}", 4 + noise / 20); }, 2, 40)), "")
      << "the first reading was a mean over steps that had not run";
}

}  // namespace
}  // namespace trainsitter

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "judge/source_judge.hpp"

namespace trainsitter {
namespace {

using LossShape = std::function<double(int)>;
using testing::ElementsAre;
using testing::IsEmpty;

double falling(int step) { return 2 + 8 * std::exp(-step / 40.0) + 0.05 * std::sin(step * 1.7); }
double steady_norm(int step) { return 1 + 0.2 * std::sin(step); }

LossShape changed(const LossShape& curve, int from, int to, double value) {
  return [=](int step) { return step >= from && step <= to ? value : curve(step); };
}

void feed_curve(SourceJudge& judge, int from, int to, const LossShape& loss, const LossShape& norm = steady_norm,
                bool rewound = false) {
  for (int step = from; step <= to; ++step) {
    judge.on_reading({.position = {.index = step, .is_step = true},
                      .loss = loss(step),
                      .grad_norm = norm(step),
                      .rewound = rewound && step == from});
  }
}

// "warning loss_spike 120 cleared"
std::vector<std::string> briefly(const SourceJudge& judge, Severity least = Severity::warning) {
  std::vector<std::string> lines;
  for (const Finding& f : judge.book().all()) {
    if (f.severity >= least)
      lines.push_back(fmt::format("{} {} {}{}", name_of(f.severity), name_of(f.kind), f.step.value_or(-1),
                                  f.cleared ? " cleared" : ""));
  }
  return lines;
}

std::vector<std::string> alarms(const LossShape& loss, const LossShape& norm = steady_norm, const Limits& limits = {}) {
  SourceJudge judge{limits};
  feed_curve(judge, 1, 400, loss, norm);
  return briefly(judge);
}

TEST(NumberJudging, ARiseLastsOnlyIfItIsNotComingDown) {
  const struct {
    const char* name;
    LossShape after;  // Of the steps since the rise.
    bool want;
  } cases[] = {
      {"it stays high", [](int step) { return 8 + 0.1 * std::sin(step * 1.7); }, true},
      {"it explodes", [](int step) { return 8 * std::pow(1.5, step); }, true},
      {"a new task", [](int step) { return 2 + 8 * std::exp(-step / 300.0); }, false},
      {"harder data", [](int step) { return 6 + 2 * std::exp(-step / 300.0) + 0.03 * std::sin(step * 1.7); }, false}};
  for (const auto& c : cases) {
    SourceJudge judge{{}};
    bool has_lasted = false;
    for (int step = 1; step < 600; ++step) {
      feed_curve(judge, step, step, [&](int at) { return at < 300 ? falling(at) : c.after(at - 300); });
      has_lasted |= judge.rise_lasts();
    }
    EXPECT_EQ(has_lasted, c.want) << c.name;
  }
}

TEST(NumberJudging, OneIncidentIsOneFinding) {
  const struct {
    const char* name;
    LossShape loss;
    std::vector<std::string> want;
  } cases[] = {
      {"healthy", falling, {}},
      {"NaN to the end", changed(falling, 300, 400, NAN), {"critical non_finite 300"}},
      {"Inf once", changed(falling, 300, 300, INFINITY), {"critical non_finite 300 cleared"}},
      {"a spike that passes", changed(falling, 300, 302, 9), {"warning loss_spike 300 cleared"}},
      {"a spike at the end", changed(falling, 400, 400, 9), {"warning loss_spike 400"}},
      {"two spikes",
       changed(changed(falling, 300, 300, 9), 340, 340, 9),
       {"warning loss_spike 300 cleared", "warning loss_spike 340 cleared"}},
      {"a spike below the first loss", changed(falling, 100, 100, 8), {"warning loss_spike 100 cleared"}},
      {"a spike in the first steps", changed(falling, 3, 3, 40), {"warning loss_spike 3 cleared"}},
      {"a jump that stays", changed(falling, 300, 400, 7), {"critical divergence 300"}},
      {"a divergence that recovers", changed(falling, 300, 340, 7), {"warning divergence 300 cleared"}},
      {"less than doubled, on a smooth curve",
       changed([](int step) { return 2 + falling(step); }, 300, 400, 7.5),
       {"critical divergence 300"}},
      {"an explosion from the start", [](int step) { return std::pow(3, step); }, {"critical divergence 4"}},
      {"after one negative reading", changed(changed(falling, 2, 2, -0.01), 300, 400, 7), {"critical divergence 300"}},
      {"a habit",
       [](int step) { return step % 100 == 99 ? 3 : 0.5; },
       {"warning loss_spike 99 cleared", "warning loss_spike 199 cleared", "warning loss_spike 299 cleared"}},
      {"stuck at zero", changed(falling, 300, 400, 0), {"critical loss_zero 300"}},
      {"zero from the start", changed(falling, 1, 400, 0), {"critical loss_zero 1"}},
      {"zero twice only", changed(falling, 300, 301, 0), {}},
      {"zero by degrees", [](int step) { return std::round(2e4 * std::exp(-step / 20.0)) / 1e4; }, {}},
      {"tiny throughout", [](int step) { return 1e-5 * falling(step); }, {}},
      {"changing sign", [](int step) { return step % 7 < 4 ? 0 : 0.3 * std::sin(step); }, {}},
  };
  for (const auto& c : cases) EXPECT_EQ(alarms(c.loss), c.want) << c.name;
}

TEST(NumberJudging, AGentleClimbIsADivergence) {
  EXPECT_THAT(alarms([](int step) { return falling(step) * std::pow(1.01, std::max(0, step - 250)); }),
              ElementsAre(testing::StartsWith("critical divergence 2")));
  EXPECT_THAT(alarms([](int step) { return (step % 2 == 0 ? 1 : -1) * std::pow(1.1, step); }),
              ElementsAre(testing::StartsWith("critical divergence")));
}

TEST(NumberJudging, NoiseIsNoAlarm) {
  int alarmed = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random{seed};
    std::gamma_distribution<double> noise{1.0 + seed % 10 * 3};
    const auto noisy = [&](double level) { return level * noise(random) / noise.alpha(); };
    SourceJudge judge{{}};
    feed_curve(
        judge, 1, 3000, [&](int step) { return noisy(0.02 + 2 * std::exp(-step / 200.0)); },
        [&](int) { return noisy(1); });
    alarmed += briefly(judge).empty() ? 0 : 1;
  }
  EXPECT_LE(alarmed, 2);
}

TEST(NumberJudging, GradientNorm) {
  EXPECT_THAT(alarms(falling, changed(steady_norm, 200, 200, 80)), ElementsAre("warning grad_norm 200 cleared"));
  EXPECT_THAT(alarms(falling, changed(steady_norm, 200, 200, 8)), IsEmpty());
  EXPECT_THAT(alarms(falling, changed(steady_norm, 5, 5, 1e6)), ElementsAre("warning grad_norm 5 cleared"));
  EXPECT_THAT(alarms(falling, [](int step) { return std::pow(1.05, std::max(0, step - 250)); }),
              ElementsAre(testing::StartsWith("warning grad_norm")));
  EXPECT_THAT(alarms(falling, changed(steady_norm, 390, 400, 8)), ElementsAre("warning grad_norm 390"));
  EXPECT_THAT(alarms(falling, [](int step) { return 1e4 * steady_norm(step); }), IsEmpty());
}

TEST(NumberJudging, ANonFiniteGradient) {
  EXPECT_THAT(alarms(falling, changed(steady_norm, 200, 200, INFINITY)), IsEmpty());
  EXPECT_THAT(alarms(falling, changed(steady_norm, 200, 400, NAN)), ElementsAre("warning non_finite 200"));
  EXPECT_THAT(alarms(changed(falling, 200, 400, 0), changed(steady_norm, 200, 400, NAN)),
              ElementsAre("critical non_finite 200"));
}

TEST(NumberJudging, FixedLimitsReplaceTheRelativeOnes) {
  const Limits limits{.spike_factor = 3, .grad_norm_warning = 10, .grad_norm_critical = 50};
  EXPECT_THAT(alarms(changed(falling, 300, 300, 5.5), steady_norm, limits), IsEmpty());
  EXPECT_THAT(alarms(changed(falling, 300, 300, 6.5), steady_norm, limits),
              ElementsAre("warning loss_spike 300 cleared"));
  EXPECT_THAT(alarms(falling, changed(steady_norm, 2, 2, 11), limits), ElementsAre("warning grad_norm 2 cleared"));
  EXPECT_THAT(alarms(falling, changed(changed(steady_norm, 9, 9, 11), 10, 400, 51), limits),
              ElementsAre("critical grad_norm 9"));
}

TEST(NumberJudging, AResumeOrASecondLaunchIsNoSpike) {
  for (const int resumed_at : {1, 30, 350}) {
    SourceJudge judge{{}};
    feed_curve(judge, 1, 400, falling);
    feed_curve(judge, resumed_at, 400, falling, steady_norm, true);
    EXPECT_THAT(briefly(judge), IsEmpty()) << resumed_at;
  }
}

TEST(NumberJudging, PlateauAndOverfitAreInformation) {
  SourceJudge flat{{}};
  feed_curve(flat, 1, 2000, falling);
  EXPECT_THAT(briefly(flat, Severity::info), ElementsAre(testing::StartsWith("info plateau")));

  SourceJudge overfit{{}};
  for (int epoch = 1; epoch <= 12; ++epoch) {
    feed_curve(overfit, epoch, epoch, [](int step) { return 2.0 / step; });
    overfit.on_validation_loss(1 + 0.1 * std::abs(epoch - 5));
  }
  EXPECT_THAT(briefly(overfit, Severity::info), ElementsAre(testing::StartsWith("info overfit")));
  EXPECT_EQ(overfit.book().all().at(0).step, 5);
}

}  // namespace
}  // namespace trainsitter

#include <gmock/gmock.h>

#include <cmath>

#include "judge/source_judge.hpp"

namespace trainsitter {
namespace {

class AttemptWithNan : public testing::Test {
 protected:
  AttemptWithNan() {
    judge_.go_live(time_at(0));
    for (int step = 1; step <= 20; ++step) {
      Reading reading{.position = {.index = 10 * step, .is_step = true}};
      // As Trainer shows it.
      reading.loss = step <= 10 ? 2 : 0;
      reading.grad_norm = step <= 10 ? 1 : std::nan("");
      judge_.on_reading(reading);
    }
  }

  SourceJudge judge_{Limits{}};
};

TEST_F(AttemptWithNan, HasABrokenLossThoughItShowsZero) {
  EXPECT_TRUE(judge_.loss_stays_broken());
  EXPECT_TRUE(std::isnan(judge_.last_live_reading().value().loss.value()));
}

TEST_F(AttemptWithNan, SaysNothingOfTheNextOnesFirstSteps) {
  judge_.begin_attempt(time_at(9));
  judge_.state_step(91);
  EXPECT_FALSE(judge_.loss_stays_broken());
}

}  // namespace
}  // namespace trainsitter

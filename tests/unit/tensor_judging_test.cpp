#include <gmock/gmock.h>

#include "judge/tensors/tensor_judge.hpp"
#include "observe/tensor_facts.hpp"
#include "support/pretend_run.hpp"

namespace trainsitter {
namespace {

constexpr std::int64_t steps_looked_at[] = {2, 4, 8, 16, 20, 32, 50, 64, 100, 128, 256, 500, 1000};

// The open findings, as in "warning not_learning".
std::string open_findings_in(const FindingBook& book) {
  std::string text;
  for (const Finding& finding : book.all()) {
    if (!finding.cleared)
      text += fmt::format("{}{} {}", text.empty() ? "" : ", ", name_of(finding.severity), name_of(finding.kind));
  }
  return text;
}

OptimizerLook healthy_optimizer_at(std::int64_t step) {
  const std::int64_t compared = step > 2 ? 6 : 0;
  return {.name = "Adam",
          .step = step,
          .rate = 0.1,
          .compared = compared,
          .changed = compared,
          .with_gradient = 6,
          .with_nonzero_gradient = 6,
          .kept_gradients = false};
}

ReplicaLook healthy_replica_at(std::int64_t step, int rank) {
  return {.process = std::to_string(rank),
          .model = "model",
          .rank = rank,
          .ranks = 3,
          .step = step,
          .samples = {{"stem", 1, 10}, {"head", 2, 10}},
          .is_wrapped = true,
          .batch = 10 * step + rank,
          .collectives = step};
}

TEST(TensorJudging, AnOptimizer) {
  using Look = OptimizerLook;
  const auto decay = [](Look& l) {
    if (l.step > 256) l.changed = 0, l.rate = 1e-12;
  };
  const struct {
    const char* name;
    void (*change)(Look&);
    const char* want;
    std::int64_t until = 1000;
  } cases[] = {
      {"healthy", [](Look&) {}, ""},
      {"nothing changes", [](Look& l) { l.changed = 0; }, "warning not_learning", 20},
      {"too early to say", [](Look& l) { l.changed = 0; }, "", 16},
      {"a rate of 0", [](Look& l) { l.changed = 0, l.rate = 0; }, "warning not_learning", 100},
      {"a warm-up may begin at 0", [](Look& l) { l.changed = 0, l.rate = 0; }, "", 64},
      {"a rising rate", [](Look& l) { l.changed = 0, l.rate = static_cast<double>(l.step); }, ""},
      {"a schedule's end", decay, "", 500},
      {"a schedule that ended early", decay, "warning not_learning"},
      {"it has converged at its rate", [](Look& l) { l.changed *= l.step <= 256 ? 1 : 0; }, ""},
      {"resumed near the end", [](Look& l) { l.changed = 0, l.earlier_steps = 9000; }, ""},
      {"resumed with stale parameters", [](Look& l) { l.changed = l.with_gradient = 0, l.earlier_steps = 9000; },
       "warning not_learning", 20},
      {"it begins to learn", [](Look& l) { l.changed *= l.step > 100 ? 1 : 0; }, ""},
      {"some are sharded", [](Look& l) { l.changed = 0, l.unread = 1; }, ""},
      {"a scaler skips", [](Look& l) { l.changed = 0, l.with_broken_gradient = 1; }, ""},
      {"never cleared", [](Look& l) { l.kept_gradients = true; }, "warning not_learning"},
      {"sometimes kept", [](Look& l) { l.kept_gradients = l.step % 10 == 0; }, ""},
      {"an unused layer", [](Look& l) { l.without_gradient = {1, {"a"}}; }, "info untrained_parameters"},
      {"a layer that is seldom used", [](Look& l) { l.without_gradient.count = l.step < 100 ? 1 : 0; }, ""},
  };
  for (const auto& c : cases) {
    FindingBook book;
    TensorJudge judge{book};
    for (const std::int64_t step : steps_looked_at) {
      Look look = healthy_optimizer_at(step);
      c.change(look);
      if (step <= c.until) judge.judge({.optimizers = {look}});
    }
    EXPECT_EQ(open_findings_in(book), c.want) << c.name;
  }
}

TEST(TensorJudging, OneOfTwoOptimizersMayWait) {
  for (const bool other_trains : {true, false}) {
    FindingBook book;
    TensorJudge judge{book};
    for (const std::int64_t step : steps_looked_at) {
      OptimizerLook waiting = healthy_optimizer_at(step);
      waiting.is_alone = false;
      OptimizerLook other = waiting;
      other.optimizer = 1;
      waiting.changed = 0;
      if (!other_trains) other.changed = 0;
      judge.judge({.optimizers = {waiting, other}});
    }
    EXPECT_EQ(book.all().empty(), other_trains);
  }
}

void drift_apart(ReplicaLook& look) {
  for (WeightSample& sample : look.samples) sample.sum += look.rank;
}

TEST(TensorJudging, Ranks) {
  using Look = ReplicaLook;
  const struct {
    const char* name;
    void (*change)(Look&);
    const char* want;
  } cases[] = {
      {"healthy", [](Look&) {}, ""},
      {"apart", drift_apart, "warning ranks_differ"},
      {"one layer of one rank", [](Look& l) { l.samples[1].sum += l.rank == 2 ? 1 : 0; }, "warning ranks_differ"},
      {"rounding", [](Look& l) { l.samples[0].sum += 1e-7 * l.rank; }, ""},
      {"NaN", [](Look& l) { l.samples[0].sum = NAN; }, ""},
      {"local SGD", [](Look& l) { l.step == 8 ? void() : drift_apart(l); }, ""},
      {"a rank is not heard", [](Look& l) { drift_apart(l), l.ranks = 4; }, ""},
      {"no wrapper", [](Look& l) { drift_apart(l), l.is_wrapped = false; }, "info ranks_differ"},
      {"and no collective", [](Look& l) { drift_apart(l), l.is_wrapped = false, l.collectives = 1; },
       "warning ranks_differ"},
      {"experts", [](Look& l) { l.samples[1].sum += l.rank, l.is_wrapped = false; }, ""},
      {"the same batches", [](Look& l) { l.batch = l.step; }, "warning ranks_differ"},
      {"with subgroups", [](Look& l) { l.batch = l.step, l.has_subgroups = true; }, "info ranks_differ"},
      {"two ranks share theirs", [](Look& l) { l.batch = l.step + l.rank / 2; }, ""},
      {"a constant input", [](Look& l) { l.batch = 7; }, ""},
      {"unread batches", [](Look& l) { l.batch.reset(); }, ""},
  };
  for (const auto& c : cases) {
    FindingBook book;
    TensorJudge judge{book};
    for (const std::int64_t step : steps_looked_at) {
      for (const int rank : {2, 0, 1}) {
        Look look = healthy_replica_at(step, rank);
        c.change(look);
        judge.judge({.replicas = {look}});
      }
    }
    EXPECT_EQ(open_findings_in(book), c.want) << c.name;
  }
}

TEST(TensorJudging, RanksOfTwoLaunchesAreNotCompared) {
  TensorLooks looks;
  for (const auto& [launch, rank] : {std::pair{0, 0}, {1, 0}, {1, 1}, {1, 2}, {0, 1}, {0, 2}}) {
    for (const std::int64_t step : steps_looked_at) {
      looks.replicas.push_back(healthy_replica_at(step, rank));
      looks.replicas.back().samples[0].sum += launch;
    }
  }
  FindingBook book;
  TensorJudge{book}.judge(looks);
  EXPECT_EQ(open_findings_in(book), "");
}

TEST(TensorJudging, ANameStaysText) {
  TensorLooks looks;
  ASSERT_TRUE(add_tensor_fact(looks, parse_object(R"({"fact":"nan","step":3,"first_bad":"{}\u001b[2J"})"), ""));
  FindingBook book;
  TensorJudge{book}.judge(looks);
  ASSERT_EQ(book.all().size(), 1);
  EXPECT_THAT(book.all()[0].message,
              testing::AllOf(testing::HasSubstr("{}"), testing::Not(testing::HasSubstr("\x1b"))));
}

TEST(TensorJudging, ItsFindingsStopNoJobAndDoubtNoCheckpoint) {
  FindingBook book;
  TensorJudge judge{book};
  for (const std::int64_t step : steps_looked_at) {
    TensorLooks looks{.optimizers = {healthy_optimizer_at(step)}, .traces = {{.step = 5, .last_good = "stem"}}};
    looks.optimizers[0].changed = 0;
    for (const int rank : {0, 1, 2}) drift_apart(looks.replicas.emplace_back(healthy_replica_at(step, rank)));
    judge.judge(looks);
  }
  ASSERT_EQ(open_findings_in(book), "info non_finite, warning not_learning, warning ranks_differ");
  PretendRun job;
  job.log(1000);
  job.save(1000);
  job.judgement.findings = book.all();
  job.tick(1);
  EXPECT_FALSE(job.stopped);
  EXPECT_FALSE(job.job.is_spare_pinned);
  ASSERT_TRUE(job.fail(Cause::network));
  EXPECT_EQ(job.resume_step(), 1000);
}

}  // namespace
}  // namespace trainsitter

#include <gmock/gmock.h>

#include "model/json.hpp"
#include "support/read_log.hpp"

namespace trainsitter {
namespace {

std::string repeated(const std::string& line, int times) {
  std::string text;
  while (times-- > 0) text += line + "\n";
  return text;
}

// With `before` in front of each reading.
std::string steps(int first, int last, const std::string& before = "", int stride = 1) {
  std::string text;
  for (int step = first; step <= last; step += stride) text += fmt::format("{}step {} loss 2.5\n", before, step);
  return text;
}

std::string warnings_in(const std::vector<Finding>& findings) {
  std::vector<std::string> kinds;
  for (const Finding& finding : findings) {
    if (finding.from_text && finding.severity != Severity::info) kinds.emplace_back(name_of(finding.kind));
  }
  return join(kinds, " ");
}

const std::string jax_on_cpu = "No GPU/TPU found, falling back to CPU.\n";
const std::string ray_waits = "Warning: The following resource request cannot be scheduled right now: {'GPU': 2.0}.";
const std::string at_lowest_scale = "OVERFLOW! Rank 0 Skipping step. Attempted loss scale: 1, reducing to 1";

TEST(TextFindings, AreRaisedOnlyWhereTheyHold) {
  const std::string tensorflow = "Skipping registering GPU devices...\n";
  const std::string skipped = "WARNING: The grad norm is nan. Skipping updating the model.";
  std::string finding_scale;
  for (int power = 32; power > 0; --power) {
    finding_scale += steps(33 - power, 33 - power,
                           fmt::format("OVERFLOW! Rank 0 Skipping step. Attempted loss scale: {}, reducing to {}\n",
                                       1LL << power, 1LL << (power - 1)));
  }
  const struct {
    const char* name;
    std::string log;
    const char* want;
  } cases[] = {
      {"it goes on without a GPU", jax_on_cpu + steps(1, 3), "cpu_fallback"},
      {"said twice", jax_on_cpu + "CUDA not available, using CPU\n" + steps(1, 3), "cpu_fallback"},
      {"it has not gone on yet", jax_on_cpu, ""},
      {"JAX in a PyTorch job", jax_on_cpu + "PyTorch version 2.4.0 available.\n" + steps(1, 3), ""},
      {"a loader worker", steps(1, 1) + jax_on_cpu + steps(2, 4), ""},
      {"a GPU shows up later", jax_on_cpu + steps(1, 3) + "saved from cuda:0\n", ""},
      {"meant for the CPU", "+ python a.py --device cpu\n" + jax_on_cpu + steps(1, 3), ""},
      {"a plain choice of device", "Using device: cpu\nGPU available: False, used: False\n" + steps(1, 3), ""},
      {"it got done", jax_on_cpu + steps(1, 3) + "Training finished\n", ""},
      {"TensorFlow only imported", tensorflow + steps(1, 3), ""},
      {"TensorFlow training", tensorflow + "Model: \"net\"\n" + steps(1, 3), "cpu_fallback"},
      {"Ray waits", repeated(ray_waits, 3), "stall"},
      {"Ray waits briefly", repeated(ray_waits, 2), ""},
      {"Ray's wait ends", repeated(ray_waits, 9) + steps(1, 1), ""},
      {"Ray queues other trials", steps(1, 9, ray_waits + "\n"), ""},
      {"the lowest scale", steps(1, 12, at_lowest_scale + "\n"), "not_learning"},
      {"it recovers", steps(1, 12, at_lowest_scale + "\n") + steps(13, 20), ""},
      {"finding its scale", finding_scale, ""},
      {"every step skipped", steps(10, 60, repeated(skipped, 10), 10), "not_learning"},
      {"one step in twenty skipped", steps(1000, 9000, repeated(skipped, 50), 1000), ""},
  };
  for (const auto& c : cases) EXPECT_EQ(warnings_in(judge_log(c.log).findings), c.want) << c.name;
}

TEST(TextFindings, AreNotTakenForThoseOfTheSeries) {
  // The choice of a loss makes the judge start the series anew.
  const Verdict verdict = judge_log(repeated(at_lowest_scale, 8) + steps(9, 9));
  ASSERT_EQ(warnings_in(verdict.findings), "not_learning");
  EXPECT_FALSE(follows_from_series(finding_from(json_of(verdict.findings[0])).value()));
}

TEST(TextFindings, ReachTheJudgeOfAnotherSource) {
  SourceJudge console{{}};
  SourceJudge metrics{{}};
  console.on_text(jax_on_cpu, std::nullopt);
  for (int time = 0; time < 3; ++time) console.on_text(ray_waits, std::nullopt);
  metrics.take_text_findings(console);
  EXPECT_EQ(warnings_in(metrics.book().all()), "stall");
  metrics.on_reading({.position = {1, true}, .loss = 2});
  metrics.take_text_findings(console);
  EXPECT_EQ(warnings_in(metrics.book().all()), "cpu_fallback");
}

}  // namespace
}  // namespace trainsitter

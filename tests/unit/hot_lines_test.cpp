#include <gmock/gmock.h>

#include "judge/source_judge.hpp"
#include "judge/why/diagnose.hpp"
#include "observe/stack_sampler.hpp"
#include "present/view/flame_graph.hpp"
#include "store/stack_files.hpp"
#include "support/scratch_folder.hpp"

namespace trainsitter {
namespace {

using testing::HasSubstr;

std::string in_library(std::string_view function, std::string_view file) {
  return fmt::format(";{} (/env/lib/python3.12/site-packages/{}:7)", function, file);
}

std::string at_line(int line, std::string_view function = "train") {
  return fmt::format(";{} (/home/me/train.py:{})", function, line);
}

std::string sampled(const std::string& frames, int count, std::string_view thread = "MainThread") {
  return fmt::format("thread (1): {};<module> (/home/me/train.py:99){} {}\n", thread, frames, count);
}

std::string backward_pass() { return in_library("Tensor.backward", "torch/_tensor.py"); }
std::string module_call() { return in_library("Module._call_impl", "torch/nn/modules/module.py"); }
std::string next_batch() { return in_library("_BaseDataLoaderIter.__next__", "torch/utils/data/dataloader.py"); }
std::string model_work() {
  return sampled(at_line(10) + module_call(), 40) + sampled(at_line(11) + backward_pass(), 60);
}

// A minute of steps of 50 ms.
class SampledRun {
 public:
  explicit SampledRun(const std::map<Gauge, double>& gauges = {}) {
    run_.progress.position = Position{.index = 1200, .is_step = true};
    for (int second = 1; second <= 60; ++second) {
      Moment moment{.end = time_at(second), .duration = Seconds{1}};
      moment[Gauge::step] = 20 * second;
      moment[Gauge::seconds_per_step] = 0.05;
      moment[Gauge::trainers] = 1;
      moment[Gauge::cpus_allowed] = 8;
      for (const auto& [gauge, value] : gauges) moment[gauge] = value;
      run_.moments.push_back(moment);
    }
  }

  StackRecording& add(const std::string& all, const std::string& with_gil = "", double began = 2) {
    StackRecording recording{
        .began = time_at(began), .length = Seconds{5}, .has_torch = true, .steps = 100, .active_share = 1};
    fill_recording(recording, parse_collapsed_stacks(all), parse_collapsed_stacks(with_gil));
    return run_.stacks.recordings.emplace_back(std::move(recording));
  }

  const Observations& observations() const { return run_; }
  StepProfile profile() const { return diagnose(run_).profile.value(); }
  std::string verdict() const {
    const Diagnosis diagnosis = diagnose(run_);
    return diagnosis.bottleneck() != nullptr ? diagnosis.bottleneck()->message : "";
  }

 private:
  Observations run_;
};

TEST(PySpy, AGeneratorThatLostItsCallersGetsThemBack) {
  const StacksByThread threads = parse_collapsed_stacks(
      "thread (1): MainThread;encode (json.py:412) 40\n"
      "thread (1): MainThread;<module> (job.py:9);log (job.py:5);encode (json.py:410) 7\n"
      "thread (1): MainThread;<module> (job.py:8) 3\n");
  std::vector<std::string> stacks;
  for (const auto& [frames, count] : threads.begin()->second) {
    std::string text = std::to_string(count);
    for (const Frame& frame : frames) text += " " + frame.function;
    stacks.push_back(text);
  }
  EXPECT_THAT(stacks, testing::ElementsAre("40 <module> log encode", "7 <module> log encode", "3 <module>"));
}

TEST(PySpy, AGarbledStackLendsNoCallersToSoundOnes) {
  const StacksByThread threads = parse_collapsed_stacks(
      "thread (1): MainThread;<module> (job.py:9);step (job.py:5) 99\n"
      "thread (1): MainThread;stale (old.py:2);<module> (job.py:9) 1\n");
  EXPECT_EQ(threads.begin()->second.at(0).frames.at(0).function, "<module>");
}

TEST(HotLines, ReadsPathsWithPunctuation) {
  const StacksByThread threads =
      parse_collapsed_stacks("noise\nthread (0x7F): a (b);A.f (/x (1)/y;a b.py:3);g (<s>) 9\n");
  ASSERT_EQ(threads.size(), 1U);
  EXPECT_EQ(threads.begin()->second.at(0).count, 9);
  EXPECT_EQ(threads.begin()->second.at(0).frames, (std::vector<Frame>{{"A.f", "/x (1)/y;a b.py", 3}, {"g", "<s>", 0}}));
}

TEST(HotLines, TakesTheThreadThatLearnsOverABusyFirstOne) {
  SampledRun run;
  const StackRecording& recording = run.add(sampled(at_line(1), 90) + sampled(at_line(2), 5) + sampled(at_line(3), 5) +
                                            sampled(at_line(11) + backward_pass(), 100, "Thread-1"));
  EXPECT_FALSE(recording.active_share) << "it is the first thread's";
  EXPECT_EQ(run.profile().share_of(StepPhase::backward), 1);
}

TEST(HotLines, AWaitOnAQueueIsBlamedOnWhatFeedsIt) {
  SampledRun run;
  run.add(model_work() + sampled(at_line(4) + ";Queue.get (/usr/lib/python3.12/queue.py:1)", 300)).active_share = 0.25;
  EXPECT_THAT(run.verdict(), HasSubstr("waits for another thread"));
}

TEST(HotLines, GivesEachStackItsPhase) {
  using enum StepPhase;
  const std::string step = in_library("Adam.step", "torch/optim/adam.py");
  const std::string reduce = in_library("all_reduce", "torch/distributed/distributed_c10d.py");
  const struct {
    const char* name;
    std::string frames;
    StepPhase want;
  } cases[] = {
      {"a module in a data set", next_batch() + module_call(), data},
      {"a hand-written loader", at_line(3, "get_batch"), data},
      {"a batch that the model makes", at_line(3, "sample_batch") + module_call(), forward},
      {"a closure's forward pass", step + at_line(3, "closure") + module_call(), forward},
      {"a forward pass that is repeated", backward_pass() + module_call(), backward},
      {"an optimizer", step, optimizer},
      {"a collective in a module", module_call() + reduce, communication},
      {"a save", in_library("save", "torch/serialization.py"), saving},
      {"an evaluation", at_line(3, "evaluate") + module_call(), evaluation},
      {"a module's method of that name", module_call() + at_line(3, "Spline.evaluate"), forward},
      {"a loop of that name", at_line(3, "test") + backward_pass(), backward},
      {"logging", at_line(3, "log"), other},
  };
  for (const auto& [name, frames, want] : cases) {
    SampledRun run;
    run.add(sampled(at_line(1) + frames, 50));
    EXPECT_EQ(run.profile().share_of(want), 1) << name;
  }
}

TEST(HotLines, BlamesTheUsersInnermostLine) {
  SampledRun run;
  run.add(model_work() + sampled(at_line(12) + at_line(5, "log") + in_library("dumps", "ujson.py"), 60) +
          sampled(at_line(12) + at_line(5, "log") + at_line(5, "log.<locals>.<genexpr>"), 40));
  const HotLine top = run.profile().hot_lines.at(0);
  EXPECT_EQ(top.place, (Frame{"log", "/home/me/train.py", 5}));
  EXPECT_DOUBLE_EQ(top.share, 0.5);
  EXPECT_EQ(top.calls, "dumps");
}

TEST(HotLines, FollowsTheThreadThatTrains) {
  SampledRun run;
  run.add(sampled(at_line(50, "wait"), 100) + sampled(at_line(11) + backward_pass(), 100, "Thread-1"));
  EXPECT_EQ(run.profile().hot_lines.at(0).place.line, 11);
}

TEST(HotLines, PassesAWaitToTheLineThatWorkersAreIn) {
  SampledRun run{{{Gauge::loader_workers, 2}}};
  run.add(model_work() + sampled(at_line(9) + next_batch() + in_library("Iter._try_get_data", "torch/x.py"), 300));
  const std::string loop = at_line(9) + in_library("_worker_loop", "torch/utils/data/_utils/worker.py");
  run.add(sampled(loop + in_library("fetch", "torch/utils/data/_utils/fetch.py") + at_line(4, "decode"), 50) +
          sampled(loop, 50))
      .is_worker = true;
  const HotLine top = run.profile().hot_lines.at(0);
  EXPECT_EQ(top.place.function, "decode");
  EXPECT_DOUBLE_EQ(top.share, 0.75);
}

TEST(HostCode, IsPythonOrAWaitAndNeverTheModelsWork) {
  using enum Gauge;
  const std::string own = sampled(at_line(12) + at_line(5, "log"), 100);
  const std::string importing = sampled(at_line(12) + ";_find_and_load (<frozen importlib._bootstrap>:1)", 100);
  const std::string in_framework = sampled(at_line(12) + in_library("Adam.zero_grad", "torch/_compile.py"), 100);
  const std::string spends = "Host code: the job spends its time at train.py:5 in log.";
  const struct {
    const char* name;
    std::string all, with_gil;
    double active;
    std::map<Gauge, double> gauges;
    std::string want;
  } cases[] = {
      {"Python", own, own, 1, {}, spends},
      {"a tensor operation", own, "", 1, {}, ""},
      {"a sleep", own, "", 0.5, {}, "Host code: the job waits at train.py:5 in log."},
      {"Python beside an idle GPU", own, own, 1, {{gpu_busy_percent, 40}}, spends},
      {"Python beside a busy GPU", own, own, 1, {{gpu_busy_percent, 95}}, ""},
      {"a wait for the GPU", own, "", 0.7, {{gpu_busy_percent, 60}}, ""},
      {"a step of a millisecond", own, own, 1, {{seconds_per_step, 0.001}}, ""},
      {"an import", importing, importing, 1, {}, ""},
      {"the framework's Python", in_framework, in_framework, 1, {}, ""},
  };
  for (const auto& [name, all, with_gil, active, gauges, want] : cases) {
    SampledRun run{gauges};
    run.add(model_work() + all, with_gil).active_share = active;
    EXPECT_EQ(run.verdict(), want) << name;
  }
}

TEST(HostCode, IsNotWhatOneSamplingHappenedToCover) {
  const std::string plotting = sampled(at_line(12) + at_line(5, "plot"), 200);
  SampledRun run;
  run.add(plotting, plotting).steps = 0;
  EXPECT_EQ(run.verdict(), "");
  run.add(model_work(), "", 20);
  EXPECT_EQ(run.verdict(), "");
  run.add(plotting, plotting, 40);
  EXPECT_THAT(run.verdict(), HasSubstr("in plot"));
}

TEST(HostCode, LeavesASlowDataSetToItsOwnRule) {
  const std::string loading = sampled(at_line(9) + next_batch() + at_line(4, "decode"), 100);
  SampledRun run;
  run.add(model_work() + loading, loading);
  EXPECT_THAT(run.verdict(), HasSubstr("no loader workers"));
}

TEST(HotLines, LeavesOutWhatWasSampledBeforeTheTraining) {
  SampledRun run;
  run.add(sampled(at_line(2, "tokenize"), 200), "", -20);
  run.add(model_work());
  EXPECT_EQ(run.profile().samples, 100);
}

TEST(HotLines, TheFirstLoggedLossDoesNotEndTheStartUp) {
  SourceJudge judge{Limits{}};
  judge.time_pauses();
  judge.state_total(1000);
  judge.on_reading({.position = {.index = 1, .is_step = true}, .time = time_at(30)});
  judge.on_loss_chosen({});
  judge.on_reading({.position = {.index = 501, .is_step = true}, .time = time_at(130)});
  EXPECT_NEAR(unix_seconds(judge.pauses()->first_step_time().value()), 30, 1);
}

TEST(HotLines, AreTextInTheFlameGraph) {
  SampledRun run;
  run.add(model_work() + sampled(";f (/a/\"><script>.py:1)", 50));
  const std::string html = stacks_html(run.observations(), diagnose(run.observations()));
  EXPECT_THAT(html, HasSubstr("Tensor.backward</span>"));
  EXPECT_THAT(html, testing::Not(HasSubstr("<script>")));
}

TEST(HotLines, SurviveADamagedFile) {
  const ScratchFolder folder;
  SampledRun run;
  run.add(model_work()).stacks.push_back({{1000}, 5});
  ASSERT_TRUE(write_stack_samples(folder.path(), run.observations().stacks));
  EXPECT_EQ(read_stack_samples(folder.path()).recordings.at(0).stacks.size(), 2U);
}

}  // namespace
}  // namespace trainsitter

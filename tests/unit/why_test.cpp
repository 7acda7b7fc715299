#include <gmock/gmock.h>

#include "host/group_gauges.hpp"
#include "judge/why/compare.hpp"
#include "judge/why/diagnose.hpp"
#include "judge/why/pauses.hpp"
#include "judge/why/silences.hpp"
#include "store/system_series.hpp"
#include "support/scratch_folder.hpp"

namespace trainsitter {
namespace {

using enum Gauge;
using testing::HasSubstr;
using Gauges = std::map<Gauge, double>;
using Change = std::function<void(Moment&, int second)>;

// A healthy job on 8 of 64 CPUs and one busy GPU, but for `gauges`.
Observations run_with(const Gauges& gauges, const Change& change = {}, int seconds = 30) {
  Observations run{.surroundings = {.machine_cpus = 64},
                   .progress = {.position = Position{.is_step = true}},
                   .is_live = true,
                   .gpu_names = {"A"},
                   .host = "h"};
  Gauges all{{cpu_cores, 2.5},
             {cpu_wait_cores, 0.05},
             {cpus_allowed, 8},
             {other_cpu_cores, 0.1},
             {busy_threads, 4},
             {trainers, 1},
             {trainer_active_share, 0.9},
             {loader_workers, 4},
             {loader_busy_share, 0.3},
             {gpu_busy_percent, 97},
             {seconds_per_step, 0.01},
             {private_memory_bytes, 4e9},
             {memory_room_bytes, 60e9},
             {memory_pressure_share, 0}};
  for (const auto& [gauge, value] : gauges) all[gauge] = value;
  for (int second = 1; second <= seconds; ++second) {
    Moment& moment = run.moments.emplace_back(Moment{.end = time_at(second), .duration = Seconds{1}});
    moment[step] = 100 * second;
    for (const auto& [gauge, value] : all) moment[gauge] = value;
    if (change) change(moment, second);
  }
  return run;
}

std::string top_kind(const Observations& run) {
  const Diagnosis diagnosis = diagnose(run);
  return diagnosis.findings.empty() ? "" : std::string{name_of(diagnosis.findings[0].finding.kind)};
}

const Gauges at_its_quota{{cpu_quota_cores, 2}, {cpu_cores, 2},         {cpu_throttled_share, 0.94},
                          {cpu_wait_cores, 2},  {gpu_busy_percent, 11}, {loader_busy_share, 1}};

TEST(Why, ADamagedStepDoesNotHideTheCause) {
  const auto damage = [](Moment& moment, int second) {
    if (second == 1 || second == 9) moment[step] = std::nan("");
  };
  EXPECT_EQ(top_kind(run_with(at_its_quota, damage)), "cpu_quota");
}

TEST(Why, NamesTheCauseAndNotItsEffects) {
  const struct {
    const char* name;
    Gauges gauges;
    const char* want;
  } cases[] = {
      {"healthy", {}, ""},
      {"a quota that starves the workers", at_its_quota, "cpu_quota"},
      {"a quota that the GPU does not feel", {{cpu_quota_cores, 2}, {cpu_throttled_share, 0.9}}, ""},
      {"a full cpuset", {{cpu_cores, 7.9}, {gpu_busy_percent, 30}, {loader_busy_share, 1}}, "cpu_quota"},
      {"neighbours",
       {{other_cpu_cores, 6}, {cpu_cores, 2}, {cpu_wait_cores, 2}, {gpu_busy_percent, 60}},
       "cpu_contention"},
      {"neighbours with room to spare", {{other_cpu_cores, 4}, {gpu_busy_percent, 60}}, ""},
      {"saturated workers", {{loader_busy_share, 0.95}, {gpu_busy_percent, 40}}, "data_loader"},
      {"saturated workers that keep up", {{loader_busy_share, 0.95}}, ""},
      {"no workers", {{loader_workers, 0}, {cpu_cores, 1}, {gpu_busy_percent, 20}}, "data_loader"},
      {"workers on the disk", {{loader_busy_share, 1}, {disk_wait_share, 0.8}, {gpu_busy_percent, 30}}, "disk_io"},
      {"thrashing",
       {{disk_wait_share, 0.6}, {memory_pressure_share, 0.6}, {major_faults_per_second, 900}, {gpu_busy_percent, 30}},
       "memory_pressure"},
      {"a mapped data set that does not fit",
       {{disk_wait_share, 0.4}, {memory_pressure_share, 0.1}, {major_faults_per_second, 900}, {gpu_busy_percent, 50}},
       "memory_pressure"},
      {"a mapped data set, read once",
       {{disk_wait_share, 0.4}, {major_faults_per_second, 900}, {gpu_busy_percent, 50}},
       "disk_io"},
      {"someone else's thrashing", {{memory_pressure_share, 0.6}, {gpu_busy_percent, 80}}, ""},
      {"a hot GPU", {{gpu_slowed_share, 1}, {gpu_clock_share, 0.5}}, "gpu_throttle"},
      {"an ordinary power cap", {{gpu_capped_share, 1}, {gpu_clock_share, 0.8}}, ""},
      {"a shared GPU", {{gpu_shared_share, 1}}, "gpu_shared"},
  };
  for (const auto& c : cases) EXPECT_EQ(top_kind(run_with(c.gauges)), c.want) << c.name;
}

TEST(Why, AdviceFitsWhereTheJobRuns) {
  Observations run = run_with(at_its_quota);
  EXPECT_EQ(diagnose(run).findings[0].finding.evidence,
            "2.0 of 2 CPUs used, throttled in 94% of periods, GPU 11% busy");
  for (const auto& [platform, words] : {std::pair{Platform::slurm, "--cpus-per-task=6"},
                                        {Platform::docker, "--cpus 6"},
                                        {Platform::kubernetes, "limits.cpu to 6"},
                                        {Platform::machine, "CPUQuota=600%"}}) {
    run.surroundings.platform = platform;
    EXPECT_THAT(diagnose(run).findings[0].finding.advice, AllOf(HasSubstr("Ask for 4 to 6 CPUs"), HasSubstr(words)));
  }
  run = run_with(at_its_quota, [](Moment& moment, int) { moment[gpu_busy_percent].reset(); });
  run.gpu_names.clear();
  EXPECT_THAT(diagnose(run).findings[0].finding.message, AllOf(HasSubstr("uses no GPU"), Not(HasSubstr("starve"))));
}

TEST(Why, AStragglerIsNamedUnlessItOnlySaves) {
  Observations run = run_with({}, [](Moment& moment, int) { moment.rank_waits = {{0, 1}, {1, 0.99}, {2, 0.55}}; });
  EXPECT_EQ(diagnose(run).findings.at(0).rank, 2);
  run.timing.pauses = {.stepping = Seconds{30}, .steps = 3000, .saving = Seconds{13}, .saves = 3};
  EXPECT_EQ(diagnose(run).findings.size(), 1U);
  EXPECT_EQ(top_kind(run), "checkpointing");
}

TEST(Why, AHungRankIsNoStraggler) {
  const Change hangs_then_restarts = [](Moment& moment, int second) {
    moment.rank_waits = {{0, 1}, {1, second > 10 && second <= 60 ? 0 : 1}};
    if (second > 10 && second <= 60) moment[step] = 1000;
    if (second > 60 && second <= 65) moment[step].reset();
  };
  for (const int seconds : {30, 60, 80}) EXPECT_EQ(top_kind(run_with({}, hangs_then_restarts, seconds)), "") << seconds;
  const Change steps_slowly = [](Moment& moment, int second) {
    moment.rank_waits = {{0, 1}, {1, 0.2}};
    moment[step] = second < 3 ? 0 : (second < 30 ? 1 : 2);
  };
  EXPECT_EQ(diagnose(run_with({}, steps_slowly, 50)).usual.duration, Seconds{50});
}

TEST(Why, TiesASlowdownToItsMoment) {
  const Change neighbours_come = [](Moment& moment, int second) {
    if (second <= 42) return;
    for (const auto& [gauge, value] :
         Gauges{{seconds_per_step, 0.019}, {other_cpu_cores, 4.8}, {cpu_wait_cores, 2}, {gpu_busy_percent, 50}})
      moment[gauge] = value;
  };
  const Diagnosis diagnosis = diagnose(run_with({}, neighbours_come, 60));
  EXPECT_EQ(diagnosis.bottleneck()->kind, FindingKind::cpu_contention);
  EXPECT_EQ(diagnosis.findings.back().finding.message,
            "1.9× slower from step 4,200, when other processes began taking 60% of the CPUs.");
  EXPECT_EQ(
      top_kind(run_with(
          {}, [](Moment& moment, int second) { moment[seconds_per_step] = 0.01 + 0.004 * (second * 7 % 5); }, 200)),
      "");
}

TEST(Why, ALeakIsASteadyRise) {
  const auto memory = [](const std::function<double(int)>& megabytes) {
    return run_with(
        {}, [=](Moment& moment, int second) { moment[private_memory_bytes] = 4e9 + 1e6 * megabytes(second); }, 100);
  };
  EXPECT_THAT(diagnose(memory([](int s) { return 100 * s; })).findings.at(0).finding.message,
              HasSubstr("in about 10 min"));
  EXPECT_EQ(top_kind(memory([](int s) { return 100 * std::min(s, 50); })), "") << "a cache that has filled";
  EXPECT_EQ(top_kind(memory([](int s) { return 100 * (s % 15); })), "") << "workers that start again each epoch";
  EXPECT_EQ(top_kind(memory([](int s) { return s > 60 ? 9000 : 0; })), "") << "one step up";
}

TEST(Why, ComparesTwoRuns) {
  std::array runs{run_with(at_its_quota), run_with({})};
  runs[0].progress.step_time = Seconds{3};
  runs[1].progress.step_time = Seconds{1};
  const Comparison comparison = compare_runs(runs, std::array{diagnose(runs[0]), diagnose(runs[1])});
  EXPECT_EQ(comparison.slower, 0U);
  EXPECT_EQ(comparison.ratio, 3);
  EXPECT_EQ(comparison.findings.at(0).finding.kind, FindingKind::cpu_quota);
  const Difference& first = comparison.differences.at(0);
  EXPECT_EQ(first.what, "CPU limit");
  EXPECT_EQ(first.fast, "8");
  EXPECT_EQ(first.slow, "2");
}

TEST(Silences, SplitAStartIntoItsPhases) {
  Silences silences;
  silences.note_start(time_at(0));
  const std::pair<double, const char*> lines[] = {{4, "Step 1/9 : FROM base"},
                                                  {64, "Collecting torch"},
                                                  {94, "device: cuda"},
                                                  {99, "Tokenizing the corpus --token=hf_abcdefghijklmnopqrstuvwxyz"},
                                                  {139, "Model has 7B parameters"},
                                                  {159, "Compiled in 20 s"},
                                                  {160, "step 1 loss 3"}};
  for (const auto& [second, line] : lines) silences.take_line(line, time_at(second));
  EXPECT_EQ(describe(silences.startup(time_at(159)).phases),
            "image build 1 min, data preparation 40 s, package install 30 s, compilation 20 s, other 5 s, imports 4 s");
  const Gap& second = silences.gaps().at(1);
  EXPECT_EQ(second.length, Seconds{40});
  EXPECT_EQ(second.before, "Tokenizing the corpus --token=***");
  EXPECT_EQ(second.after, "Model has 7B parameters");
}

TEST(Pauses, AreExplainedByWordsOrByWrites) {
  Pauses pauses;
  double now = 0.5;
  for (int index = 1; index <= 1000; ++index, now += 1) {
    if (index % 100 == 10) pauses.take_text("Saving the model"), now += 10;
    if (index % 100 == 40) pauses.note_evaluation(), now += 20;
    if (index % 100 == 60) pauses.note_writes(time_at(now), time_at(now + 1), 1e9), now += 5;
    if (index % 100 == 90) now += 3;
    pauses.note_writes(time_at(now - 1), time_at(now), 100);
    pauses.take_reading({.position = {.index = index}, .time = time_at(now)});
  }
  EXPECT_EQ(describe(pauses.times()), "2 min 30 s in 20 saves, 3 min 20 s in 10 evaluations, of 22 min 59 s");
  EXPECT_EQ(pauses.times().unexplained, Seconds{30});
}

TEST(Pauses, ASilenceBeforeASaveIsNotCountedAsSaving) {
  Pauses pauses;
  pauses.note_longest_save(Seconds{3});
  double now = 0.5;
  for (int index = 1; index <= 100; ++index, now += 1) {
    if (index == 20) pauses.take_text("Saving the model"), now += 4;
    if (index == 60) pauses.take_text("Saving the model"), now += 183;
    pauses.take_reading({.position = {.index = index}, .time = time_at(now)});
  }
  EXPECT_EQ(pauses.times().saving, Seconds{7});
  EXPECT_EQ(pauses.times().unexplained, Seconds{180});
}

TEST(Pauses, AreFoundAmongStepsThatAreFarQuicker) {
  Pauses pauses;
  double now = 0.5;
  for (int index = 1; index <= 51; ++index, now += 0.005) {
    pauses.take_reading({.position = {.index = index}, .time = time_at(now)});
    if (index % 5 == 0) pauses.take_text("Saving the model"), now += 2;
  }
  EXPECT_EQ(pauses.times().saves, 10);
}

TEST(GroupGauges, ReadVersion2ThroughItsAncestors) {
  const ScratchFolder root;
  const std::pair<const char*, const char*> files[] = {
      {"proc/7/cgroup", "0::/kubepods/pod/job\n"},
      {"proc/self/mountinfo", "30 25 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n"},
      {"proc/meminfo", "MemTotal: 1000000 kB\nMemAvailable: 900000 kB\n"},
      {"sys/devices/system/cpu/online", "0-63\n"},
      {"sys/fs/cgroup/kubepods/pod/cpu.max", "200000 100000\n"},
      {"sys/fs/cgroup/kubepods/pod/memory.max", "5000\n"},
      {"sys/fs/cgroup/kubepods/pod/memory.current", "4000\n"},
      {"sys/fs/cgroup/kubepods/pod/memory.stat", "inactive_file 1000\nactive_file 500\n"},
      {"sys/fs/cgroup/kubepods/pod/job/cpu.max", "max 100000\n"},
      {"sys/fs/cgroup/kubepods/pod/job/memory.max", "max\n"},
      {"sys/fs/cgroup/kubepods/pod/job/cpuset.cpus.effective", "0-1\n"}};
  for (const auto& [name, text] : files) root.write(name, text);
  GroupGauges gauges{root.path()};
  Moment moment{.duration = Seconds{10}};
  moment[cpu_cores] = 1;
  for (const int n : {1, 2}) {
    root.write("sys/fs/cgroup/kubepods/pod/cpu.stat", fmt::format("nr_periods {}\nnr_throttled {}\n", 100 * n, 94 * n));
    root.write("sys/fs/cgroup/kubepods/pod/job/memory.pressure",
               fmt::format("some avg10=0.00 total={}\nfull avg10=0.00 total=0\n", 2'500'000 * n));
    root.write(
        "proc/stat",
        fmt::format("cpu  1 1 1 1 1 1 1 1\ncpu0 {0} 0 0 0 0 0 0 0\ncpu1 {0} 0 0 {0} 0 0 0 0\ncpu2 {0} 0 0 0 0 0 0 0\n",
                    500 * n));
    gauges.take(moment, 7, {0, 1});
  }
  EXPECT_THAT((std::array{moment[cpu_quota_cores], moment[cpu_throttled_share], moment[other_cpu_cores],
                          moment[memory_pressure_share], moment[io_pressure_share], moment[memory_room_bytes]}),
              testing::ElementsAre(2, 0.94, 0.5, 0.25, std::nullopt, 2500));
  EXPECT_EQ(gauges.surroundings().platform, Platform::kubernetes);
  EXPECT_FALSE(gauges.surroundings().is_pinned);
}

TEST(Moments, ALongRunIsReadBackInBoundedMemory) {
  const ScratchFolder folder;
  SeriesWriter writer{folder.path(), "host", time_at(0)};
  const Change ranks = [](Moment& moment, int second) { moment.rank_waits = {{0, 0.5}, {11, second % 2}}; };
  for (const Moment& moment : run_with({}, ranks, 2000).moments) write_moment(writer, moment, time_at(0));
  writer.flush();
  const std::vector<Moment> moments = SystemSeries{folder.path(), time_at(0)}.poll().moments();
  const Moment mean = mean_of(moments);
  EXPECT_EQ(moments.size(), Timeline::capacity);
  EXPECT_EQ(mean.duration, Seconds{2000});
  EXPECT_EQ(mean[step], 200'000);
  EXPECT_EQ(mean[cpu_cores], 2.5);
  EXPECT_NEAR(mean.rank_waits.at(11), 0.5, 1e-9);
}

}  // namespace
}  // namespace trainsitter

#include <gmock/gmock.h>

#include "gpu/backend.hpp"
#include "gpu/visible_gpus.hpp"
#include "host/allowance.hpp"
#include "host/cpu_energy.hpp"
#include "judge/gpus/energy_meter.hpp"
#include "judge/gpus/gpu_activity.hpp"
#include "judge/gpus/gpu_choice.hpp"
#include "judge/gpus/gpu_health.hpp"
#include "judge/gpus/job_gpus.hpp"
#include "support/scratch_folder.hpp"

namespace trainsitter {
namespace {

constexpr std::uint64_t gib = std::uint64_t{1} << 30;

Gpu board(int index, std::uint64_t free_gib = 80) {
  return {.index = index,
          .uuid = fmt::format("GPU-ab{}f", index),
          .memory_free_bytes = free_gib * gib,
          .memory_used_bytes = (80 - free_gib) * gib,
          .memory_total_bytes = 80 * gib,
          .utilization_percent = 0};
}

GpuSurvey four_boards() { return {.gpus = {board(0), board(1), board(2), board(3)}}; }

std::string ids_of(std::span<const Gpu> gpus) {
  std::string ids;
  for (const Gpu& gpu : gpus) ids += (ids.empty() ? "" : " ") + gpu.id();
  return ids;
}

VariableLookup with_variables(std::map<std::string_view, std::string> variables) {
  return [variables = std::move(variables)](std::string_view name) {
    return variables.contains(name) ? std::optional{variables.at(name)} : std::nullopt;
  };
}

TEST(VisibleGpus, FollowCudasRules) {
  GpuSurvey survey = four_boards();
  survey.gpus[3].is_sliced = true;
  survey.gpus.push_back({.index = 3, .slice = 0, .uuid = "MIG-aa", .instance = "7/0"});
  survey.gpus.push_back({.index = 3, .slice = 1, .uuid = "MIG-bb", .instance = "8/0"});
  const std::pair<const char*, const char*> cases[] = {{"", ""},
                                                       {"-1", ""},
                                                       {"2,1", "2 1"},
                                                       {"0,2,-1,1", "0 2"},
                                                       {"0,0", ""},
                                                       {"9,0", ""},
                                                       {"0,GPU-ab1f", "0"},
                                                       {"GPU-ab2", "2"},
                                                       {"GPU-ab", ""},
                                                       {" 1, 0", "1 0"},
                                                       {"all", ""},
                                                       {"3", "3/0 3/1"},
                                                       {"MIG-bb", "3/1"},
                                                       {"MIG-GPU-ab3f/8/0", "3/1"}};
  for (const auto& [value, want] : cases)
    EXPECT_EQ(ids_of(visible_gpus(survey, with_variables({{"CUDA_VISIBLE_DEVICES", value}}))), want) << value;
  EXPECT_EQ(ids_of(visible_gpus(survey, with_variables({}))), "0 1 2 3/0 3/1");
  survey.gpus[0].state = GpuState::no_access;
  EXPECT_EQ(ids_of(visible_gpus(survey, with_variables({{"CUDA_VISIBLE_DEVICES", "0"}}))), "1");
}

TEST(VisibleGpus, HipChoosesWithinRocr) {
  GpuSurvey survey = four_boards();
  survey.vendor = GpuVendor::amd;
  const auto visible =
      visible_gpus(survey, with_variables({{"ROCR_VISIBLE_DEVICES", "3,1"}, {"HIP_VISIBLE_DEVICES", "1"}}));
  EXPECT_EQ(variables_for(survey, visible), (VariableChanges{{"ROCR_VISIBLE_DEVICES", std::nullopt},
                                                             {"HIP_VISIBLE_DEVICES", "1"},
                                                             {"CUDA_VISIBLE_DEVICES", std::nullopt},
                                                             {"TF_FORCE_GPU_ALLOW_GROWTH", "true"}}));
}

TEST(GpuChoice, RanksByFreeMemoryAndThenByIdleness) {
  using Gpus = std::vector<Gpu>;
  const struct {
    const char* name;
    void (*change)(Gpus&);
    GpuNeeds needs;
    const char* want;
  } cases[] = {
      {"most free first", [](Gpus&) {}, {3}, "1 2 3"},
      {"idle among near equals", [](Gpus& g) { g[1].utilization_percent = 90; }, {2}, "2 1"},
      {"busy, with far more room", [](Gpus& g) { g[1].utilization_percent = 90, g[2] = board(2, 60); }, {1}, "1"},
      {"ECC errors", [](Gpus& g) { g[1].uncorrected_ecc_errors = 1; }, {1}, "2"},
      {"a pending remap is safe", [](Gpus& g) { g[1].remap_pending = true; }, {1}, "1"},
      {"exclusive and taken", [](Gpus& g) { g[3].compute_mode = ComputeMode::exclusive; }, {3}, "1 2 0"},
      {"exclusive and free", [](Gpus& g) { g[1].compute_mode = ComputeMode::exclusive; }, {1}, "1"},
      {"unknown memory comes last", [](Gpus& g) { g[1].memory_free_bytes.reset(); }, {4}, "2 3 0 1"},
      {"and is not enough", [](Gpus& g) { g[1].memory_free_bytes.reset(); }, {4, 1}, ""},
      {"only idle ones", [](Gpus&) {}, {3, std::nullopt, true}, ""},
      {"a slice stands alone", [](Gpus& g) { g[1].slice = 0; }, {2}, "2 3"},
  };
  for (const auto& c : cases) {
    Gpus gpus{board(0, 10), board(1, 80), board(2, 79), board(3, 40)};
    c.change(gpus);
    EXPECT_EQ(ids_of(choose_gpus(gpus, c.needs, {}).chosen), c.want) << c.name;
  }
}

TEST(JobGpus, AreInferredWhereThePidsAreTheHosts) {
  GpuSurvey survey = four_boards();
  survey.gpus[0] = board(0, 30);
  JobGpus job_gpus{true};
  const JobGpus::Job job{.pids = {7}, .visible = {"GPU-ab0f", "GPU-ab1f", "GPU-ab2f"}, .is_starting = true};
  EXPECT_EQ(ids_of(job_gpus.select(survey, job)), "");
  for (const int index : {1, 2, 3}) survey.gpus[index] = board(index, 50);
  survey.gpus[1].processes = {{{.pid = 90001}}};
  survey.gpus[2].processes = {{{.pid = 12, .name = "someone else's"}}};
  const std::vector<Gpu> own = job_gpus.select(survey, job);
  ASSERT_EQ(ids_of(own), "1");
  EXPECT_EQ(own[0].is_shared, false);
  EXPECT_FALSE(job_gpus.has_drained(own[0]));
  EXPECT_TRUE(job_gpus.has_drained(board(1)));
}

TEST(JobGpus, AStrangersAreNotTakenForTheJobs) {
  GpuSurvey survey{.gpus = {board(0, 30), board(1, 30)}};
  const auto own = [&](std::vector<std::string> visible, bool holds_gpu) {
    return ids_of(JobGpus{false}.select(survey, {.pids = {7}, .visible = std::move(visible), .holds_gpu = holds_gpu}));
  };
  EXPECT_EQ(own({"GPU-ab0f"}, false), "");
  EXPECT_EQ(own({"GPU-ab1f", "GPU-ab0f"}, true), "1 0");
}

TEST(JobGpus, ProcessesBehindSrunAreNoStrangers) {
  GpuSurvey survey{.gpus = {board(0)}};
  JobGpus job_gpus{true};
  JobGpus::Job job{.pids = {7}, .given = {"GPU-ab0f"}, .is_partial = true};
  job_gpus.select(survey, job);
  survey.gpus[0].processes = {{{.pid = 12, .name = "python"}}};
  EXPECT_EQ(job_gpus.select(survey, job).at(0).is_shared, false);
  job.is_partial = false;
  EXPECT_EQ(job_gpus.select(survey, job).at(0).is_shared, true);
}

TEST(EnergyMeter, UsesTheCounterAndElsePower) {
  EnergyMeter meter;
  const auto read = [&](double second, std::optional<double> counter, std::optional<std::int64_t> step) {
    GpuSurvey survey{.time = time_at(second), .gpus = {board(0), board(1)}};
    for (Gpu& gpu : survey.gpus) gpu.energy_joules = counter, gpu.power_watts = 100;
    meter.add_gpus(survey, std::span{survey.gpus}.first(1));
    meter.note_step(step);
    return *meter.energy();
  };
  read(0, 5000, std::nullopt);
  read(10, 5500, 1);
  const Energy counted = read(20, 9500, 11);
  EXPECT_EQ(counted.joules(), 4500);
  EXPECT_EQ(counted.joules_per_step(), 400);
  EXPECT_EQ(counted.from_power, false);
  const Energy reloaded = read(22, 3, 11);
  EXPECT_EQ(reloaded.joules(), 4700.0);
  EXPECT_EQ(reloaded.from_power, true);
}

TEST(GpuActivity, WarnsOfLastingIdlenessOnly) {
  const auto findings_for = [](const std::function<std::optional<double>(int)>& busy) {
    FindingBook book;
    GpuActivity activity{book};
    for (int second = 0; second < 600; second += 2) {
      Gpu gpu = board(0);
      gpu.utilization_percent = busy(second);
      activity.learn({&gpu, 1}, time_at(second), second);
    }
    return book.all();
  };
  EXPECT_EQ(findings_for([](int) { return 30; }).size(), 1U);
  EXPECT_TRUE(findings_for([](int second) { return second < 100 ? 30 : 95; }).at(0).cleared);
  EXPECT_TRUE(findings_for([](int second) { return second % 100 < 20 ? 0 : 95; }).empty());
  EXPECT_TRUE(findings_for([](int) { return std::nullopt; }).empty());
}

TEST(GpuActivity, TellsWaitingFromWorking) {
  const auto reading = [](double busy, double memory_busy, double watts) {
    return Gpu{.uuid = "a",
               .utilization_percent = busy,
               .memory_utilization_percent = memory_busy,
               .power_watts = watts,
               .power_limit_watts = 400};
  };
  FindingBook book;
  GpuActivity activity{book};
  const auto work_of = [&](std::initializer_list<Gpu> gpus) { return activity.work_of(gpus); };
  EXPECT_EQ(work_of({reading(100, 0, 80)}), GpuWork::unknown);
  for (int second = 0; second < 10; ++second) activity.learn(std::array{reading(98, 50, 350)}, time_at(second), second);
  EXPECT_EQ(work_of({reading(100, 0, 80)}), GpuWork::spinning);
  EXPECT_EQ(work_of({reading(100, 30, 120)}), GpuWork::computing) << "decoding one token at a time";
  EXPECT_EQ(work_of({reading(100, 0, 80), reading(0, 0, 60)}), GpuWork::unknown) << "one rank scores on its CPU";
  EXPECT_EQ(work_of({reading(100, 0, 80), reading(99, 40, 330)}), GpuWork::computing);
}

TEST(GpuActivity, AnAbsentReadingIsNoEvidence) {
  const auto gpu = [](std::optional<double> busy, std::optional<double> memory_busy, std::optional<double> watts) {
    return Gpu{
        .uuid = "a", .utilization_percent = busy, .memory_utilization_percent = memory_busy, .power_watts = watts};
  };
  const struct {
    const char* name;
    Gpu usual, now;
    GpuWork want;
  } cases[] = {
      {"a busy GB10", gpu(96, 0, 60), gpu(96, 0, 58), GpuWork::computing},
      {"a GB10 at lighter work", gpu(96, 0, 60), gpu(96, 0, 25), GpuWork::unknown},
      {"a MIG slice", gpu({}, {}, 300), gpu({}, {}, 100), GpuWork::unknown},
      {"an H200 at full load", gpu(100, 60, 690), gpu(100, 7, 300), GpuWork::computing},
      {"no memory reading", gpu(100, {}, 690), gpu(100, {}, 120), GpuWork::unknown},
      {"no power reading", gpu(100, 60, {}), gpu(100, 0, {}), GpuWork::unknown},
      {"at rest", gpu(100, 60, 690), gpu(0, 0, 80), GpuWork::none},
  };
  for (const auto& c : cases) {
    FindingBook book;
    GpuActivity activity{book};
    for (int second = 0; second < 10; ++second) activity.learn({&c.usual, 1}, time_at(second), second);
    EXPECT_EQ(activity.work_of({&c.now, 1}), c.want) << c.name;
  }
}

TEST(GpuHealth, TellsFaultsFromWarnings) {
  const struct {
    const char* name;
    void (*change)(Gpu&, int second);
    std::vector<Severity> want;
  } cases[] = {
      {"healthy at its power cap", [](Gpu& g, int) { g.throttles = {{Throttle::power_cap}}; }, {}},
      {"a moment of heat", [](Gpu& g, int s) { g.throttles.emplace(s == 20 ? 1 : 0, Throttle::thermal); }, {}},
      {"lasting heat", [](Gpu& g, int) { g.throttles = {{Throttle::thermal}}; }, {Severity::warning}},
      {"a program's own Xid", [](Gpu& g, int) { g.xids = {{31}}; }, {Severity::info}},
      {"off the bus", [](Gpu& g, int) { g.xids = {{79, 79}}; }, {Severity::critical}},
      {"old ECC errors", [](Gpu& g, int) { g.uncorrected_ecc_errors = 2; }, {Severity::warning}},
      {"a new one", [](Gpu& g, int s) { g.uncorrected_ecc_errors = s / 40; }, {Severity::critical}},
      {"one slow answer", [](Gpu& g, int s) { g.state = s == 20 ? GpuState::not_answering : GpuState::ok; }, {}},
      {"lost", [](Gpu& g, int) { g.state = GpuState::lost; }, {Severity::critical}},
  };
  for (const auto& c : cases) {
    FindingBook book;
    GpuHealthDetector detector{book};
    for (int second = 0; second < 60; second += 2) {
      Gpu gpu = board(0);
      c.change(gpu, second);
      detector.judge({&gpu, 1}, time_at(second), second);
    }
    std::vector<Severity> severities;
    for (const Finding& finding : book.all()) severities.push_back(finding.severity);
    EXPECT_EQ(severities, c.want) << c.name;
    EXPECT_EQ(std::ssize(detector.faults()), std::ranges::count(c.want, Severity::critical)) << c.name;
  }
}

TEST(Amd, IsReadFromSysfsInRocmsOrder) {
  const ScratchFolder root;
  const std::pair<const char*, const char*> files[] = {
      {"kfd/kfd/topology/nodes/0/properties", "cpu_cores_count 64\ndrm_render_minor 0\n"},
      {"kfd/kfd/topology/nodes/2/properties", "drm_render_minor 129\n"},
      {"kfd/kfd/topology/nodes/2/gpu_id", "555\n"},
      {"kfd/kfd/topology/nodes/10/properties", "drm_render_minor 128\n"},
      {"kfd/kfd/proc/4242/vram_555", "1000\n"},
      {"drm/renderD129/device/vendor", "0x1002\n"},
      {"drm/renderD129/device/unique_id", "f00d\n"},
      {"drm/renderD129/device/gpu_busy_percent", "88\n"},
      {"drm/renderD129/device/mem_info_vram_total", "4000\n"},
      {"drm/renderD129/device/mem_info_vram_used", "1000\n"},
      {"drm/renderD129/device/current_link_speed", "16.0 GT/s PCIe\n"},
      {"drm/renderD129/device/hwmon/hwmon3/power1_input", "512000000\n"},
      {"drm/renderD129/device/hwmon/hwmon3/temp2_input", "61000\n"}};
  for (const auto& [name, text] : files) root.write(std::string{"sys/class/"} + name, text);
  const auto amd = open_amd(root.path());
  ASSERT_EQ(amd->outline().gpus.size(), 2U);
  std::vector<Gpu> first{{.index = 0}};
  amd->read(first, ReadingDepth::health);
  const Gpu& gpu = first[0];
  EXPECT_EQ(describe(gpu), "88% busy, 1000 B of 3.9 KiB used, 512 W, 61 °C");
  EXPECT_EQ(gpu.uuid, "GPU-f00d");
  EXPECT_EQ(gpu.link.generation, 4);
  EXPECT_EQ(gpu.processes->at(0).pid, 4242);
  std::vector<Gpu> second{{.index = 1}};
  amd->read(second, ReadingDepth::health);
  EXPECT_EQ(second[0].state, GpuState::lost);
}

TEST(CpuEnergy, SumsPackagesAndMemoryThroughAWrap) {
  const ScratchFolder root;
  const auto set = [&](const char* zone, const char* name, int microjoules) {
    const std::string folder = fmt::format("sys/class/powercap/intel-rapl:{}/", zone);
    root.write(folder + "name", name);
    root.write(folder + "max_energy_range_uj", "9000000");
    root.write(folder + "energy_uj", std::to_string(microjoules));
  };
  EXPECT_EQ(CpuEnergy{root.path()}.take_joules(), std::nullopt);
  set("0", "package-0", 8'000'000), set("0:0", "core", 0), set("0:1", "dram", 0);
  CpuEnergy energy{root.path()};
  set("0", "package-0", 2'000'000), set("0:0", "core", 2'000'000), set("0:1", "dram", 500'000);
  EXPECT_EQ(energy.take_joules(), 3.5);
}

TEST(Allowance, MovesNearADeviceWhereItMay) {
  const ScratchFolder root;
  const std::vector<int> cpus = allowed_cpus(::getpid());
  root.write("sys/bus/pci/devices/near/local_cpulist", fmt::format("{},1000-1003\n", cpus.back()));
  root.write("sys/bus/pci/devices/far/local_cpulist", "1000-1003\n");
  EXPECT_FALSE(run_near_device("far", cpus, root.path()));
  EXPECT_TRUE(run_near_device("near", cpus, root.path()));
  EXPECT_EQ(allowed_cpus(::getpid()), std::vector{cpus.back()});
  EXPECT_TRUE(run_near_device("unknown", cpus, root.path()));
  EXPECT_EQ(allowed_cpus(::getpid()), cpus);
}

}  // namespace
}  // namespace trainsitter

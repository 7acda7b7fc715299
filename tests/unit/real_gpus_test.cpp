#include <gmock/gmock.h>

#include "gpu/backend.hpp"
#include "judge/gpus/burn.hpp"
#include "judge/gpus/gpu_activity.hpp"
#include "judge/gpus/gpu_health.hpp"
#include "judge/gpus/job_gpus.hpp"
#include "support/scratch_folder.hpp"

namespace trainsitter {
namespace {

void expect_xid(int xid, Severity severity, bool bars_gpu) {
  FindingBook book;
  GpuHealthDetector detector{book};
  detector.judge(std::array{Gpu{.uuid = "a", .xids = {{xid}}}}, time_at(0), 0);
  EXPECT_EQ(book.all().at(0).severity, severity) << "Xid " << xid;
  EXPECT_EQ(!detector.faults().empty() && detector.faults()[0].bars_gpu, bars_gpu) << "Xid " << xid;
}

TEST(Xids, GetTheActionOfTheCatalogue) {
  for (const int xid : {46, 48, 79, 110, 136, 143, 155, 156, 158}) expect_xid(xid, Severity::critical, true);
  expect_xid(149, Severity::warning, false);
  expect_xid(94, Severity::critical, false);
  expect_xid(121, Severity::info, false);
}

TEST(Xids, AGraveFormShowsInTheDriversAdvice) {
  FindingBook book;
  GpuHealthDetector detector{book};
  detector.judge(std::array{Gpu{.uuid = "a", .needs_reset = false, .xids = {{149}}}}, time_at(0), 0);
  EXPECT_TRUE(detector.faults().empty());
  detector.judge(std::array{Gpu{.uuid = "a", .needs_reset = true}}, time_at(30), 0);
  EXPECT_TRUE(detector.faults().at(0).bars_gpu);
}

TEST(GpuActivity, KnowsAHungH100UnderALightJob) {
  const auto h100 = [](double memory_busy, double watts) {
    return std::array{Gpu{.uuid = "a",
                          .utilization_percent = 100,
                          .memory_utilization_percent = memory_busy,
                          .power_watts = watts,
                          .power_limit_watts = 700}};
  };
  FindingBook book;
  GpuActivity activity{book};
  for (int second = 0; second < 10; ++second) activity.learn(h100(20, 220), time_at(second), second);
  EXPECT_EQ(activity.work_of(h100(0, 129)), GpuWork::spinning);
  EXPECT_EQ(activity.work_of(h100(0, 152)), GpuWork::spinning);
  EXPECT_EQ(activity.work_of(h100(0, 400)), GpuWork::unknown);
  EXPECT_EQ(activity.work_of(h100(11, 152)), GpuWork::computing);
  GpuActivity lighter{book};
  for (int second = 0; second < 10; ++second) lighter.learn(h100(20, 150), time_at(second), second);
  EXPECT_EQ(lighter.work_of(h100(0, 150)), GpuWork::unknown) << "its power has not fallen";
}

TEST(JobGpus, MemoryThatGraceKeepsDelaysNoRestart) {
  Gpu gpu{.uuid = "a", .memory_used_bytes = 0, .keeps_freed_memory = true};
  JobGpus job_gpus{true};
  job_gpus.select({.gpus = {gpu}}, {.given = {"a"}});
  gpu.memory_used_bytes = std::uint64_t{60} << 30;
  EXPECT_TRUE(job_gpus.has_drained(gpu));
}

class PartitionedMi300 : public testing::Test {
 protected:
  PartitionedMi300() {
    for (int part = 0; part < 3; ++part) {
      root_.write(fmt::format("sys/class/kfd/kfd/topology/nodes/{}/properties", part + 1),
                  fmt::format("drm_render_minor {}\nlocation_id {}\ndomain 0\n", 128 + part, 0x500 + part));
      const std::string device =
          part == 0 ? "sys/devices/0000:05:00.0" : fmt::format("sys/devices/amdgpu_xcp_{}", part);
      root_.write(device + "/uevent", "");
      root_.write(fmt::format("sys/class/drm/renderD{}/dev", 128 + part), "");
      std::filesystem::create_symlink(root_ / device,
                                      root_ / fmt::format("sys/class/drm/renderD{}/device", 128 + part));
      root_.write(fmt::format("dev/dri/renderD{}", 128 + part), "");
    }
    root_.write("sys/devices/0000:05:00.0/vendor", "0x1002\n");
    root_.write("sys/devices/0000:05:00.0/product_name", "AMD Instinct MI300X\n");
  }

  std::vector<Gpu> read_all() const {
    const auto amd = open_amd(root_.path());
    std::vector<Gpu> all;
    for (const Gpu& gpu : amd->outline().gpus) {
      std::vector<Gpu> one{gpu};
      amd->read(one, ReadingDepth::health);
      all.push_back(one[0]);
    }
    return all;
  }

  ScratchFolder root_;
};

TEST_F(PartitionedMi300, HasPartitionsThatAreNotLost) {
  const std::vector<Gpu> gpus = read_all();
  ASSERT_EQ(gpus.size(), 3U);
  EXPECT_EQ(gpus[2].state, GpuState::ok);
  EXPECT_EQ(gpus[2].name, "AMD Instinct MI300X");
  EXPECT_NE(gpus[2].uuid, gpus[1].uuid);
}

TEST_F(PartitionedMi300, IsNumberedAsAContainerSeesIt) {
  const std::string last = read_all().at(2).uuid;
  for (const char* node : {"renderD128", "renderD129"}) std::filesystem::remove(root_ / "dev/dri" / node);
  const std::vector<Gpu> gpus = read_all();
  ASSERT_EQ(gpus.size(), 1U);
  EXPECT_EQ(gpus[0].uuid, last);
}

TEST(Burn, NamesTheOddBoard) {
  using Devices = std::vector<BurntDevice>;
  const struct {
    const char* name;
    void (*change)(Devices&);
    std::vector<std::string> want;
  } cases[] = {
      {"all within a tenth", [](Devices& d) { d[1].flops = {640e12}; }, {}},
      {"slow once it is hot", [](Devices& d) { d[1].flops = {700e12, 700e12, 600e12, 600e12}; }, {"GPU 1"}},
      {"a lesser kind", [](Devices& d) { d[1].gpu->name = "L4", d[1].flops = {400e12}, d[1].checksum = 2; }, {}},
      {"steadily wrong", [](Devices& d) { d[2].checksum = 2; }, {"GPU 2"}},
      {"a tie", [](Devices& d) { d.pop_back(), d[1].checksum = 2; }, {"GPU 0", "GPU 1"}},
      {"wrong at first", [](Devices& d) { d.pop_back(), d[1].checksum = 2, d[1].wrong_products = 9; }, {"GPU 1"}},
      {"slow beside a stranger", [](Devices& d) { d[1].flops = {400e12}, d[1].was_shared = true; }, {}},
      {"too new for this PyTorch", [](Devices& d) { d[1].error = "no kernel image", d[1].checksum.reset(); }, {}},
      {"slowed now and then", [](Devices& d) { d[2].busy_readings = 60, d[2].slowed_readings = 20; }, {"GPU 2"}},
      {"new bad rows", [](Devices& d) { d[0].new_bad_rows = 3; }, {"GPU 0"}},
      {"bad memory", [](Devices& d) { d[0].wrong_words = 1; }, {"GPU 0"}},
      {"alone and far under its peak", [](Devices& d) { d.resize(1), d[0].flops = {200e12}; }, {"GPU 0"}},
  };
  for (const auto& [name, change, want] : cases) {
    BurnReport report;
    for (int index = 0; index < 3; ++index)
      report.devices.push_back({fmt::format("GPU {}", index), Gpu{.name = "H100"}, "bf16", {700e12}, 989e12, 1});
    change(report.devices);
    judge_burn(report);
    EXPECT_EQ(report.odd, want) << name;
  }
}

}  // namespace
}  // namespace trainsitter

#include "control/resume.hpp"

#include <gmock/gmock.h>

#include "scheduler/scontrol.hpp"
#include "support/scratch_folder.hpp"

namespace trainsitter {
namespace {

Resume resume_from(const Path& folder, bool expects_checkpoints) {
  CheckpointIndex index{folder, {}};
  return scan_for_resume(index, {.job_has_ended = true, .expects_checkpoints = expects_checkpoints});
}

TEST(Resume, AFolderThatCannotBeReadIsNotEmpty) {
  const ScratchFolder scratch;
  std::filesystem::create_symlink("loop", scratch / "loop");
  std::filesystem::create_directory(scratch / "unmounted");
  EXPECT_TRUE(resume_from(scratch / "loop", false).unreadable);
  for (const char* name : {"missing", "unmounted"}) {
    EXPECT_TRUE(resume_from(scratch / name, true).unreadable) << name;
    EXPECT_FALSE(resume_from(scratch / name, false).unreadable) << name;
  }
}

TEST(Resume, ANumberInANameCountsOnlyIfItCanBeAStep) {
  const Onset onset{.step = 500, .time = time_at(100), .reached = 600};
  const struct {
    std::int64_t number;
    double written;
    bool is_before;
  } cases[] = {{400, 150, true}, {550, 50, false}, {20261229, 50, true}, {20261229, 150, false}, {7, 150, false}};
  for (const auto& c : cases)
    EXPECT_EQ(onset.comes_after({.step = c.number, .written = time_at(c.written)}), c.is_before) << c.number;
}

TEST(Slurm, SaysWhatRulesOutARequeue) {
  const auto ban_with = [](std::string_view flags) {
    return parse_slurm_job(fmt::format("JobId=7 UserId=a(1) JobState=RUNNING {}", flags))->ban_on_requeue.value_or("");
  };
  EXPECT_EQ(ban_with("Requeue=1 Restarts=0 BatchFlag=1"), "");
  EXPECT_THAT(ban_with("Requeue=0 Restarts=0 BatchFlag=1"), testing::HasSubstr("Requeue=0"));
  EXPECT_THAT(ban_with("Requeue=1 Restarts=0 BatchFlag=0"), testing::HasSubstr("BatchFlag=0"));
}

}  // namespace
}  // namespace trainsitter

#include <gmock/gmock.h>

#include <cmath>

#include "checkpoint/choice.hpp"
#include "checkpoint/pruner.hpp"
#include "checkpoint/spare_keeper.hpp"
#include "control/resume.hpp"
#include "support/checkpoint_files.hpp"
#include "support/scratch_folder.hpp"

// Folders as people keep them.
namespace trainsitter {
namespace {

class Habits : public testing::Test {
 protected:
  // Each is written after the one before.
  Path save(const std::string& name, std::int64_t step, float weight = 1) {
    const Path path = folder_.write("out/" + name, content_of(Path{name}.filename().native(), weight, step));
    std::filesystem::last_write_time(path, clock_ += std::chrono::seconds{5});
    return path;
  }

  void save_torn(const std::string& name) {
    const Path path = save(name, 0);
    std::filesystem::resize_file(path, 40);
    std::filesystem::last_write_time(path, clock_);
  }

  CheckpointIndex scanned() const {
    CheckpointIndex index{out_, {}};
    index.note_writer_has_ended(true);
    EXPECT_TRUE(index.scan());
    return index;
  }

  std::int64_t deletions() const {
    CheckpointIndex index = scanned();
    return std::ranges::count(prune(index, {{.keep = 1}}, {}).decisions, false, &PruneDecision::keep);
  }

  std::string restart(std::optional<Spare> spare = std::nullopt) const {
    CheckpointIndex index = scanned();
    const Resume resume = choose_and_clear(index, {.moves_aside = true}, {folder_ / "run", std::move(spare)}, {});
    return resume.checkpoint ? Path{resume.checkpoint->path}.lexically_relative(out_) : "";
  }

  std::optional<Spare> keep_spare() const {
    CheckpointIndex index = scanned();
    SpareKeeper keeper{folder_ / "run", std::nullopt};
    keeper.tend({index, choose_checkpoint(index, {}), {}, 1'000'000, false, [] { return true; }});
    return keeper.spare();
  }

  ScratchFolder folder_;
  Path out_ = folder_ / "out";
  std::filesystem::file_time_type clock_ = std::filesystem::file_time_type::clock::now() - std::chrono::hours{9};
};

TEST_F(Habits, TheStepBeforeASaveDoesNotShowItOver) {
  clock_ = std::filesystem::file_time_type::clock::now() - std::chrono::seconds{25};
  const Time written = modified_time(*file_status(save("checkpoint-10/encoder.safetensors", 10)));
  for (const auto& [delay, is_over] : {std::pair{0.3, false}, {5.0, true}}) {
    CheckpointIndex index{out_, {}};
    index.note_last_step(written + Seconds{delay});
    ASSERT_TRUE(index.scan());
    const CheckpointSurvey survey = survey_of(index, choose_checkpoint(index, {}), 1);
    ASSERT_NE(survey.newest_good(), nullptr);
    EXPECT_EQ(survey.newest_good()->is_surely_whole, is_over) << delay;
  }
}

TEST_F(Habits, RunsNamedAfterASettingAreNotPruned) {
  for (const int number : {100, 200, 300}) {
    save(fmt::format("warmup_steps_{}/model.pt", number), number);
    save(fmt::format("exp_ep{}/weights/last.pt", number), number);
  }
  EXPECT_EQ(deletions(), 0);
}

TEST_F(Habits, ABareNumberIsAStepOnlyIfTheStoredStepsRise) {
  for (const int number : {1, 2, 3}) save(fmt::format("model_subject_{}.pt", number), 5000);
  EXPECT_EQ(deletions(), 0);
  for (const int number : {1, 2, 3}) save(fmt::format("resnet_{}.pt", number), std::int64_t{100} * number);
  EXPECT_EQ(deletions(), 2);
}

TEST_F(Habits, AConfigurationDoesNotMakeARunOneCheckpoint) {
  for (const char* name : {"config.json", "vocab.pkl", "checkpoints/step_10.pt", "checkpoints/step_20.pt"})
    save(name, 0);
  save_torn("checkpoints/step_30.pt");
  EXPECT_EQ(restart(), "checkpoints/step_20.pt");
  EXPECT_TRUE(is_present(out_ / "config.json"));
}

TEST_F(Habits, SamplesAndUnknownFormatsAreNoDamage) {
  for (const char* name : {"samples/step_10/a.png", "step_10/model.eqx", "llama3/training_args.bin"}) save(name, 10);
  EXPECT_EQ(restart(), "step_10");
  EXPECT_FALSE(is_present(folder_ / "run/.set-aside"));
}

TEST_F(Habits, HalfOfAPairIsPassedOver) {
  for (const int step : {30, 60}) {
    for (const char* net : {"G", "D"}) save(fmt::format("{}_{}.pth", net, step), step);
  }
  save("G_90.pth", 90);
  save_torn("D_90.pth");
  EXPECT_THAT(restart(), testing::EndsWith("_60.pth"));
}

TEST_F(Habits, OfSlotsThatAreWrittenInTurnTheFurthestIsTaken) {
  save("ckpt_1.pt", 80);
  save("ckpt_0.pt", 120);
  EXPECT_EQ(restart(), "ckpt_0.pt");
}

TEST_F(Habits, MarkersFollowWhenTheirCheckpointIsMoved) {
  save("model_10.pth", 10);
  save("model_20.pth", 20, NAN);
  folder_.write("out/last_checkpoint", "model_20.pth\n");
  std::filesystem::create_symlink("model_20.pth", out_ / "latest.pth");
  EXPECT_EQ(restart(), "model_10.pth");
  EXPECT_EQ(read_file(out_ / "last_checkpoint").value_or(""), "model_10.pth\n");
  EXPECT_EQ(link_target(out_ / "latest.pth"), "model_10.pth");
}

TEST_F(Habits, ASpareSurvivesAFileWithANumberThatIsOverwritten) {
  save("unet_256.pt", 50);
  const auto spare = keep_spare();
  save_torn("unet_256.pt");
  EXPECT_EQ(restart(spare), "unet_256.pt");
}

TEST_F(Habits, ASpareBringsBackBothOfAPair) {
  for (const char* name : {"generator.pt", "discriminator.pt"}) save(name, 50);
  const auto spare = keep_spare();
  save("generator.pt", 100);
  save_torn("discriminator.pt");
  restart(spare);
  for (const char* name : {"generator.pt", "discriminator.pt"})
    EXPECT_EQ(read_file(out_ / name).value_or(""), content_of(name, 1, 50)) << name;
}

TEST(Rollback, AnEarlierFoldsCheckpointsAreFromBeforeTheTrouble) {
  const Onset onset{.step = 36, .time = time_at(200), .reached = 60, .stage_began = time_at(100)};
  EXPECT_TRUE(onset.comes_after({.step = 60, .written = time_at(90)}));
  EXPECT_FALSE(onset.comes_after({.step = 40, .written = time_at(190)}));
}

}  // namespace
}  // namespace trainsitter

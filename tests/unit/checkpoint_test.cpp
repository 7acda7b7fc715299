#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "base/little_endian.hpp"
#include "checkpoint/choice.hpp"
#include "checkpoint/file_check.hpp"
#include "checkpoint/float_scan.hpp"
#include "checkpoint/pickle_walker.hpp"
#include "checkpoint/pruner.hpp"
#include "judge/checkpoints.hpp"
#include "support/checkpoint_files.hpp"
#include "support/scratch_folder.hpp"

namespace trainsitter {
namespace {

void backdate(const Path& file, int minutes) {
  std::filesystem::last_write_time(file, std::filesystem::file_time_type::clock::now() - std::chrono::minutes{minutes});
}

TEST(CheckpointName, OnlyStepsAndEpochsCount) {
  const std::pair<const char*, std::optional<std::int64_t>> files[] = {
      {"model_1500.pt", 1500},
      {"1500.pth", 1500},
      {"epoch=3-step=1500-v1.ckpt", 1500},
      {"resnet50_epoch7.pth.tar", 7},
      {"ckpt_seed42_iter_0900.pt", 900},
      {"weights.07-0.31.h5", 7},
      {"model.08-nan.keras", 8},
      {"model_7_0.31.pt", std::nullopt},
      {"model_lr1e-3.pt", std::nullopt},
      {"checkpoint_40.tar", 40},
      {"model_seed_7-0.31.h5", std::nullopt},
      {"resnet50.pth", std::nullopt},
      {"model-00001-of-00004.safetensors", std::nullopt},
      {"mp_rank_00_model_states.pt", std::nullopt},
      {"rng_state_3.pth", std::nullopt},
      {"model_seed_3.pt", std::nullopt},
      {"features_0003.pt", std::nullopt},
      {"train_000003.bin", std::nullopt},
      {"notes_3.txt", std::nullopt}};
  const auto step_of = [](const char* name, bool folder) {
    const auto parsed = parse_checkpoint_name(name, folder);
    return parsed ? std::optional{parsed->step} : std::nullopt;
  };
  for (const auto& [name, step] : files) EXPECT_EQ(step_of(name, false), step) << name;
  const std::pair<const char*, std::optional<std::int64_t>> folders[] = {{"checkpoint-500", 500},
                                                                         {"global_step500", 500},
                                                                         {"iter_0000500", 500},
                                                                         {"500.orbax-checkpoint-tmp-17", 500},
                                                                         {"checkpoint-500-merged", std::nullopt},
                                                                         {"version_3", std::nullopt},
                                                                         {"run_3", std::nullopt}};
  for (const auto& [name, step] : folders) EXPECT_EQ(step_of(name, true), step) << name;
  EXPECT_NE(parse_checkpoint_name("seed1_step5.pt", false)->series,
            parse_checkpoint_name("seed2_step5.pt", false)->series);
}

TEST(FloatScanning, FindsANanAtAnyPlaceInAnyFormat) {
  const struct {
    FloatFormat format;
    std::size_t width;
    std::uint64_t nan, largest;
  } formats[] = {{FloatFormat::e4m3, 1, 0xFF, 0xFE},
                 {FloatFormat::e5m2, 1, 0x7D, 0x7B},
                 {FloatFormat::half, 2, 0xFC01, 0x7BFF},
                 {FloatFormat::bfloat16, 2, 0x7F81, 0xFF7F},
                 {FloatFormat::single, 4, 0x7F800001, 0xFF7FFFFF},
                 {FloatFormat::wide, 8, 0xFFF0000000000001, 0x7FEFFFFFFFFFFFFF}};
  constexpr std::size_t count = 150;
  for (const auto& f : formats) {
    for (std::size_t place = 0; place <= count; ++place) {
      std::string bytes;
      for (std::size_t at = 0; at < count; ++at)
        bytes.append(reinterpret_cast<const char*>(at == place ? &f.nan : &f.largest), f.width);
      FloatScan scan{f.format};
      scan.take(bytes);
      EXPECT_EQ(scan.found_nan(), place < count) << f.width << " " << place;
      EXPECT_FALSE(scan.found_infinity());
    }
  }
}

TEST(Safetensors, EachRuleOfTheFormat) {
  const std::pair<std::string, const char*> cases[] = {
      {two_weights(2), ""},
      {two_weights(-INFINITY), ""},
      {safetensors_with(
           R"({"__metadata__":{"a":"b"},"s":{"dtype":"F32","shape":[],"data_offsets":[0,4]},"e":{"dtype":"BF16","shape":[0,3],"data_offsets":[4,4]}} )",
           {1}),
       ""},
      {two_weights(NAN), "NaN in w"},
      {two_weights(2).substr(0, 65), "cut short"},
      {two_weights(2) + "x", "after its last tensor"},
      {safetensors_with(R"({"w":{"dtype":"F32","shape":[3],"data_offsets":[0,8]}})", {1, 2}), "do not agree"},
      {safetensors_with(R"({"w":{"dtype":"F32","shape":[1],"data_offsets":[4,8]}})", {1, 2}), "gap"},
      {safetensors_with(
           R"({"w":{"dtype":"U8","shape":[4],"data_offsets":[0,4]},"w":{"dtype":"U8","shape":[4],"data_offsets":[4,8]}})",
           {1, 2}),
       "twice"},
      {safetensors_with(R"({"w":[1]})", {}), "do not agree"},
      {safetensors_with(R"({"w":)", {}), "not JSON"},
      {std::string(100, '\xFF'), "does not begin"}};
  const ScratchFolder folder;
  for (const auto& [bytes, reason] : cases) {
    const Path path = folder.write("model.safetensors", bytes);
    Facts facts;
    const auto checked = with_file(path, [&](const FileSpan& file) { return check_file(path, file, {}, facts); });
    EXPECT_EQ(checked.has_value(), *reason == '\0') << reason;
    EXPECT_THAT(checked ? "" : checked.error().reason, testing::HasSubstr(reason));
  }
}

TEST(PickleWalking, RefusesWhatIsCutShortOrUnbalanced) {
  using namespace std::string_view_literals;
  constexpr std::string_view pickle =
      "\x80\x02}q\x00(X\x01\x00\x00\x00"
      "aK\x01u."sv;
  PickleVisitor visitor;
  EXPECT_EQ(walk_pickle(pickle, visitor), pickle.size());
  for (std::size_t size = 0; size < pickle.size(); ++size)
    EXPECT_FALSE(walk_pickle(pickle.substr(0, size), visitor)) << size;
  EXPECT_FALSE(walk_pickle("R.", visitor));
}

struct RandomFolder {
  std::set<std::int64_t> must_stay;
  std::int64_t expendable = 0;
};

// A run's checkpoints, some of them bad, perhaps among those of an earlier run that got further.
RandomFolder fill_at_random(const ScratchFolder& folder, const PruneRules& rules, std::mt19937& random) {
  RandomFolder made;
  const std::int64_t count = 1 + static_cast<std::int64_t>(random() % 20);
  const std::int64_t best = 500 * (1 + static_cast<std::int64_t>(random()) % count);
  std::vector<std::int64_t> good;
  const auto save = [&](std::int64_t step, const std::string& weights, int minutes_ago) {
    const Path checkpoint = fmt::format("checkpoint-{}", step);
    backdate(folder.write(checkpoint / "model.safetensors", weights), minutes_ago);
    backdate(folder.write(checkpoint / "trainer_state.json",
                          fmt::format(R"({{"best_model_checkpoint": "/old/place/checkpoint-{}"}})", best)),
             minutes_ago);
  };
  for (std::int64_t step = 500; step <= 500 * count; step += 500) {
    const auto luck = random() % 6;
    save(step, luck == 0 ? two_weights(NAN) : two_weights(1).substr(0, luck == 1 ? 30 : 999),
         static_cast<int>(1000 - step / 50));
    if (luck > 1) good.push_back(step);
    if (step % rules.keep_every == 0 || step == best) made.must_stay.insert(step);
  }
  for (std::int64_t leftover = static_cast<std::int64_t>(random() % 8) - 4; leftover > 0; --leftover)
    save(90'001 + leftover, two_weights(1), 5000);
  if (!good.empty()) made.must_stay.insert(good.back());
  made.expendable = std::ssize(good) - rules.keep - std::ssize(made.must_stay);
  return made;
}

TEST(Pruning, NeverRemovesTheNewestGoodTheBestOrAMilestone) {
  for (unsigned seed = 0; seed < 150; ++seed) {
    std::mt19937 random{seed};
    const ScratchFolder folder;
    const PruneRules rules{.keep = 1 + static_cast<std::int64_t>(random() % 4), .keep_every = 1500};
    const RandomFolder made = fill_at_random(folder, rules, random);
    CheckpointIndex index{folder.path(), {}};
    ASSERT_TRUE(index.scan());
    const PruneResult result = prune(index, {rules, {}, [] { return true; }}, {});
    EXPECT_GE(std::ranges::count(result.decisions, true, &PruneDecision::deleted), made.expendable) << "seed " << seed;
    for (const std::int64_t step : made.must_stay) {
      EXPECT_TRUE(is_present(folder / fmt::format("checkpoint-{}/model.safetensors", step)))
          << "seed " << seed << " step " << step;
    }
  }
}

std::vector<std::string> checkpoint_messages(std::initializer_list<std::int64_t> steps, std::int64_t step_now,
                                             const DiskSpace& disk) {
  CheckpointSurvey survey;
  for (const std::int64_t step : steps) {
    survey.current.push_back({.path = std::to_string(step),
                              .step = step,
                              .state = CheckpointState::intact,
                              .good = true,
                              .bytes = 100,
                              .files = 9});
  }
  FindingBook book;
  const Progress progress{.position = Position{.index = step_now, .is_step = true, .remaining = 1000 - step_now}};
  CheckpointDetector{book}.judge(survey, {.progress = progress, .disk = disk, .live = false});
  std::vector<std::string> messages;
  for (const Finding& finding : book.all()) messages.push_back(finding.message);
  return messages;
}

TEST(CheckpointJudging, LatenessAndSpace) {
  using testing::ElementsAre, testing::HasSubstr, testing::IsEmpty;
  const DiskSpace roomy{.available_bytes = 10'000};
  EXPECT_THAT(checkpoint_messages({100, 200}, 390, roomy), IsEmpty());
  EXPECT_THAT(checkpoint_messages({100, 200}, 410, roomy), ElementsAre(HasSubstr("overdue")));
  EXPECT_THAT(checkpoint_messages({100, 130, 200}, 900, roomy), IsEmpty());
  EXPECT_THAT(checkpoint_messages({100, 200}, 210, {.available_bytes = 99}), ElementsAre(HasSubstr("will not fit")));
  EXPECT_THAT(checkpoint_messages({100, 200}, 210, {.available_bytes = 700}),
              ElementsAre(HasSubstr("space will run out")));
  EXPECT_THAT(checkpoint_messages({100, 200}, 210, {.available_bytes = 10'000, .quota_left = 700}),
              ElementsAre(HasSubstr("quota will run out")));
  EXPECT_THAT(checkpoint_messages({100, 200}, 210, {.available_bytes = 10'000, .available_inodes = 50}),
              ElementsAre(HasSubstr("inodes")));
}

}  // namespace
}  // namespace trainsitter

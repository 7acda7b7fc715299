#include <gmock/gmock.h>

#include <cmath>

#include "checkpoint/checkpoint_index.hpp"
#include "checkpoint/float_scan.hpp"
#include "checkpoint/tensor_names.hpp"
#include "support/checkpoint_files.hpp"
#include "support/scratch_folder.hpp"

namespace trainsitter {
namespace {

CheckpointIndex index_of_example(const ScratchFolder& folder, const Convention& row, std::size_t files_left_out) {
  const ExampleCheckpoint example{row, 1500};
  for (const std::string& file : std::span{example.files}.first(example.files.size() - files_left_out))
    folder.write(file, content_of(Path{file}.filename().native(), 1, 1500));
  CheckpointIndex index{folder.path(), {}};
  index.note_writer_has_ended(true);
  EXPECT_TRUE(index.scan());
  return index;
}

TEST(Conventions, EachExampleIsGoodAndOfItsRow) {
  for (const Convention& row : all_conventions()) {
    SCOPED_TRACE(row.framework);
    const ScratchFolder folder;
    CheckpointIndex index = index_of_example(folder, row, 0);
    ASSERT_EQ(index.places().size(), 1);
    index.verify({}, {});
    EXPECT_THAT(index.at({}).conventions(), testing::Contains(&row));
    EXPECT_TRUE(index.report({}).good) << index.report({}).reason;
    EXPECT_EQ(index.report({}).step, 1500);
  }
}

TEST(Conventions, WithoutItsMarkerAnExampleIsIncomplete) {
  for (const Convention& row : all_conventions()) {
    // accelerate's marker is also its only sign.
    if (row.marker.empty() || row.marker == row.sign) continue;
    const ScratchFolder folder;
    const CheckpointIndex index = index_of_example(folder, row, 1);
    ASSERT_EQ(index.places().size(), 1) << row.framework;
    EXPECT_EQ(index.report({}).state, CheckpointState::incomplete) << row.framework;
  }
}

TEST(Conventions, OrbaxInPlaceIsUnfinishedUntilItHasACommitTime) {
  for (const auto& [time, is_good] : {std::pair{"null", false}, {"1700000000", true}}) {
    const ScratchFolder folder;
    folder.write("5/default/d/0a", "arrays");
    folder.write("5/_CHECKPOINT_METADATA", fmt::format(R"({{"commit_timestamp_nsecs": {}}})", time));
    CheckpointIndex index{folder.path(), {}};
    index.note_writer_has_ended(true);
    ASSERT_TRUE(index.scan());
    EXPECT_EQ(index.report({}).good, is_good) << time;
  }
}

TEST(FileNames, OnlyWholeWordsCount) {
  for (const char* name : {"upscaler_500.pt", "optimized_net_500.pt", "opt-125m_500.pt"})
    EXPECT_FALSE(names_training_state(name)) << name;
  for (const char* name : {"scaler.pt", "optimizer_500.pt", "opt_500.pt", "lrScheduler.pt"})
    EXPECT_TRUE(names_training_state(name)) << name;
  EXPECT_FALSE(names_by_product("cinema_500.pt"));
  EXPECT_TRUE(names_by_product("model_ema_500.pt"));
}

TEST(TensorNames, ANanIsDamageOnlyInAWeightOrAMoment) {
  for (const char* name : {"fc.weight", "model/pos_embed", "optimizer/state/exp_avg_sq", "state_dict/loss_head.bias"})
    EXPECT_TRUE(is_weight_or_moment(name, "model")) << name;
  for (const char* name : {"val_auc", "dice", "psnr", "callbacks/best_model_score", "state_dict/val_acc.total", "x"})
    EXPECT_FALSE(is_weight_or_moment(name, "model")) << name;
  EXPECT_FALSE(is_weight_or_moment("exp_avg", "distrib_optim")) << "Megatron's padding";
}

TEST(FloatScanning, FnuzHasItsOnlyNanAt0x80) {
  for (int byte = 0; byte < 256; ++byte) {
    FloatScan scan{FloatFormat::fnuz};
    scan.take(std::string(100, static_cast<char>(byte)));
    EXPECT_EQ(scan.found_nan(), byte == 0x80) << byte;
  }
}

}  // namespace
}  // namespace trainsitter

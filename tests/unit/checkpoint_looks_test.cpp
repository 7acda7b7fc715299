#include <gmock/gmock.h>
#include <sys/wait.h>

#include "checkpoint/checkpoint_index.hpp"
#include "host/spawn.hpp"
#include "observe/look_pace.hpp"
#include "support/checkpoint_files.hpp"
#include "support/scratch_folder.hpp"

// Looking at a live run's checkpoints again and again costs little, and misses nothing.
namespace trainsitter {
namespace {

TEST(LookPace, SlowsDownOnlyWhileNoSaveCanGoUnheard) {
  const struct {
    const char* name;
    LookPace pace;
    double want;
  } cases[] = {
      {"just after a save", {Seconds{0.001}, Seconds{2}, true}, 1},
      {"a while after it", {Seconds{0.001}, Seconds{10}, true}, 5},
      {"long after it", {Seconds{0.001}, Seconds{3600}, true}, 10},
      {"a job whose saves are not reported", {Seconds{0.001}, Seconds{3600}, false}, 1},
      {"a large folder, just after a save", {Seconds{0.05}, Seconds{0}, true}, 5},
      {"a large folder, long after it", {Seconds{0.05}, Seconds{3600}, true}, 30},
  };
  for (const auto& c : cases) EXPECT_DOUBLE_EQ(c.pace.pause().count(), c.want) << c.name;
}

class ReportedCheckpoint : public testing::Test {
 protected:
  void TearDown() override { close(); }

  void hold_open() {
    const auto fd = open_file(file_, O_WRONLY);
    ASSERT_TRUE(fd);
    const auto writer = spawn({.command = {"sleep", "600"}, .descriptors = {{3, fd->get()}}});
    ASSERT_TRUE(writer);
    writer_ = *writer;
  }

  void close() {
    if (send_signal(writer_, SIGKILL)) ::waitpid(writer_.pid, nullptr, 0);
  }

  bool is_good() {
    index_.note_saves({{real_path(file_), {.complete = wall_now() + Seconds{1}}}});
    return index_.scan() && index_.report(index_.places().at(0)).good;
  }

  ScratchFolder folder_;
  Path file_ = folder_.write("step-10.safetensors", two_weights(2));
  CheckpointIndex index_{folder_.path(), {}};
  ProcessId writer_;
};

TEST_F(ReportedCheckpoint, IsGoodOnlyOnceItsWriterHasClosedIt) {
  hold_open();
  for (int look = 0; look < 3; ++look) EXPECT_FALSE(is_good()) << "look " << look;
  close();
  EXPECT_TRUE(is_good());
}

TEST_F(ReportedCheckpoint, HasItsWriterLookedForAgainWhenItChanges) {
  ASSERT_TRUE(is_good());
  hold_open();
  folder_.write(file_.filename(), safetensors_with(R"({"w":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}})", {1}));
  EXPECT_FALSE(is_good());
}

TEST_F(ReportedCheckpoint, VouchesForNoOtherSeriesThatTheJobWrites) {
  const Time started = wall_now() - Seconds{60};
  ASSERT_TRUE(is_good());
  EXPECT_TRUE(index_.has_only_reported_saves(started));
  folder_.write("model_epoch_1.safetensors", two_weights(3));
  ASSERT_TRUE(index_.scan());
  EXPECT_FALSE(index_.has_only_reported_saves(started));
}

}  // namespace
}  // namespace trainsitter

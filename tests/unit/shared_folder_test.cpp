#include <gmock/gmock.h>

#include <cmath>
#include <random>
#include <ranges>

#include "checkpoint/provenance.hpp"
#include "checkpoint/pruner.hpp"
#include "control/resume.hpp"
#include "support/checkpoint_files.hpp"
#include "support/scratch_folder.hpp"

// Two runs save in one folder, are killed at any point of a save, restart and clean up.
namespace trainsitter {
namespace {

enum class Fate : std::uint8_t { whole, without_optimizer, nan, killed };

struct SaveMade {
  std::int64_t step = 0;
  Fate fate{};
  Path path;
  std::vector<Path> files;
  bool may_look_sound = false;  // Killed between files, with nothing to say that more were due.

  bool is_sound() const { return fate <= Fate::without_optimizer; }
  bool is_there() const { return std::ranges::all_of(files, is_present); }
};

struct PretendWriter {
  const Convention& row;
  Path folder;
  std::int64_t step;
  Provenance provenance;
  Witnesses witnesses;
  std::vector<Claim> claims;
  std::vector<SaveMade> saves;
  double written_bytes = 0;
};

class SharedFolder {
 public:
  explicit SharedFolder(unsigned seed)
      : random_{seed}, has_hook_{pick(2) == 0}, rules_{.keep = 1 + pick(3), .keep_every = 700} {
    const auto rows = all_conventions();
    const Convention& row = rows[seed % rows.size()];
    // Two that shared a tracker would be lost without us too.
    const bool shares_series = row.tracker.file.empty() && pick(2) == 0;
    for (const Path odd : {"notes_3.txt", "best.pt", "ema/model_900.pt", "data/graph_7.pt", "export/model.safetensors"})
      odd_ones_.push_back(write("out" / odd, content_of(odd.filename().native(), 1, 1)));
    now_ += Seconds{100};
    writers_.push_back({row, shares_series ? "out" : "out/a", 0, {out_, now_, {}}});
    writers_.push_back({shares_series ? row : rows[static_cast<std::size_t>(pick(std::ssize(rows)))],
                        shares_series ? "out" : "out/b",
                        50,
                        {out_, now_, {}}});
    pass_time();
  }

  void take_a_turn() {
    const auto number = static_cast<std::size_t>(pick(2));
    PretendWriter& writer = writers_[number];
    const auto luck = pick(10);
    save(writer, luck < 6 ? Fate::whole : static_cast<Fate>(std::min<std::int64_t>(luck - 5, 3)));
    pass_time();
    std::vector<Path> untouchable = odd_ones_;
    for (const SaveMade& other : writers_[1 - number].saves) {
      if (other.is_there()) untouchable.insert(untouchable.end(), other.files.begin(), other.files.end());
    }
    look(writers_[1 - number], writer);
    CheckpointIndex index = look(writer, writers_[1 - number]);
    if (!writer.saves.back().is_sound()) {
      restart(writer, index);
    } else if (pick(2) == 0) {
      clean_up(writer, index);
    }
    for (const Path& file : untouchable) EXPECT_TRUE(is_present(file)) << file << " was not this run's";
  }

  std::int64_t deletions = 0;
  std::int64_t resumes = 0;

 private:
  std::int64_t pick(std::int64_t count) { return static_cast<std::int64_t>(random_()) % count; }

  Path write(const Path& name, std::string_view content) {
    const Path path = scratch_.write(name, content);
    const timespec time{.tv_sec = static_cast<time_t>(unix_seconds(now_))};
    for (Path part = path; part != scratch_.path(); part = part.parent_path())
      ::utimensat(AT_FDCWD, part.c_str(), std::array{time, time}.data(), 0);
    return path;
  }

  void pass_time() {
    for (int samples = 0; samples < 3; ++samples) {
      now_ += Seconds{10};
      for (PretendWriter& writer : writers_) writer.witnesses.samples.push_back({now_, writer.written_bytes, {}});
    }
    now_ += Seconds{5};
  }

  void save(PretendWriter& writer, Fate fate) {
    const ExampleCheckpoint example{writer.row, writer.step += 100};
    SaveMade made{writer.step, fate == Fate::killed ? fate : Fate::whole, scratch_ / writer.folder / example.name};
    std::filesystem::remove_all(made.path);
    const std::int64_t whole_files = fate == Fate::killed ? pick(std::ssize(example.files)) : 99;
    for (const std::string& file : example.files) {
      const std::string name = Path{file}.filename();
      std::string content = content_of(name, fate == Fate::nan ? NAN : 1, writer.step);
      if (content != content_of(name, 1, writer.step)) made.fate = Fate::nan;
      if (fate == Fate::without_optimizer && names_optimizer(name) && !name.contains("model")) {
        made.fate = fate;
        continue;
      }
      const bool is_cut = std::ssize(made.files) == whole_files;
      if (is_cut && !made.files.empty() && (!is_state_file(name) || pick(2) == 0)) {
        made.may_look_sound = writer.row.marker == writer.row.sign;
        break;
      }
      // Only the hook can tell whose an empty file is.
      if (is_cut) content.resize(static_cast<std::size_t>(pick(std::ssize(content) - 1) + (has_hook_ ? 0 : 1)));
      made.files.push_back(write(writer.folder / file, content));
      writer.written_bytes += static_cast<double>(content.size());
      if (has_hook_) writer.witnesses.opened.insert(real_path(made.files.back()));
      if (is_cut) break;
    }
    if (const Tracker& tracker = writer.row.tracker; !tracker.file.empty() && fate != Fate::killed)
      write(writer.folder / tracker.file, tracker.holds_name ? example.name : std::to_string(writer.step));
    std::erase_if(writer.saves, [&](const SaveMade& earlier) { return earlier.path == made.path; });
    writer.saves.push_back(made);
  }

  CheckpointIndex look(PretendWriter& writer, const PretendWriter& other) {
    CheckpointIndex index{out_, {.of_new_ones = Standing::foreign}};
    index.note_writer_has_ended(true);
    EXPECT_TRUE(index.scan());
    std::ranges::copy(writer.provenance.judge(index, writer.witnesses, now_), std::back_inserter(writer.claims));
    writer.provenance.set_rivals(claims_as_a_rival(other.claims));
    writer.provenance.mark(index);
    return index;
  }

  void restart(PretendWriter& writer, CheckpointIndex& index) {
    const std::vector<SaveMade> sound = sound_ones(writer);
    const Resume resume = choose_and_clear(index, {.moves_aside = true, .job_has_ended = true}, {scratch_ / "run"}, {});
    for (const SaveMade& one : sound) EXPECT_TRUE(one.is_there()) << one.path << " was sound, and was moved";
    writer.step = resume.checkpoint ? *resume.checkpoint->step : writer.step % 100;
    // A tracker that is pointed back disowns what follows.
    if (!writer.row.tracker.file.empty())
      std::erase_if(writer.saves, [&](const SaveMade& one) { return one.step > writer.step; });
    const auto good = std::ranges::find(sound, Fate::whole, &SaveMade::fate);
    if (good == sound.end()) return;
    ASSERT_TRUE(resume.checkpoint) << good->path << " was good";
    const auto given = std::ranges::find(sound, Path{resume.checkpoint->path}, &SaveMade::path);
    ASSERT_LE(given, good) << resume.checkpoint->path << " was given, though " << good->path << " was good";
    ++resumes;
  }

  void clean_up(const PretendWriter& writer, CheckpointIndex& index) {
    const std::vector<SaveMade> sound = sound_ones(writer);
    const PruneResult result = prune(index, {rules_, {}, [] { return true; }}, {});
    deletions += std::ranges::count(result.decisions, true, &PruneDecision::deleted);
    for (std::int64_t newer = 0; const SaveMade& one : sound) {
      const auto lookalikes = std::ranges::count_if(
          writer.saves, [&](const SaveMade& other) { return other.may_look_sound && other.step > one.step; });
      const bool must_stay = newer++ + lookalikes < rules_.keep || one.step % rules_.keep_every == 0;
      EXPECT_TRUE(one.is_there() || !must_stay) << one.path << " was deleted";
    }
  }

  // Newest first.
  static std::vector<SaveMade> sound_ones(const PretendWriter& writer) {
    std::vector<SaveMade> sound;
    std::ranges::copy_if(writer.saves | std::views::reverse, std::back_inserter(sound),
                         [](const SaveMade& one) { return one.is_sound() && one.is_there(); });
    return sound;
  }

  ScratchFolder scratch_;
  Path out_ = scratch_ / "out";
  std::mt19937 random_;
  bool has_hook_;
  PruneRules rules_;
  Time now_ = wall_now() - Seconds{86'400};
  std::vector<Path> odd_ones_;
  std::vector<PretendWriter> writers_;
};

// Two jobs save as much at the same moment, and only this one's writes are seen.
class SavesThatCoincide : public testing::Test {
 protected:
  SavesThatCoincide() { witnesses_.samples = {{started_, 0, {}}, {started_ + Seconds{200}, 1e6, {}}}; }

  Path save(const Path& folder) { return scratch_.write(folder / "model_10.pt", content_of("model_10.pt", 1, 10)); }
  void save_own() { witnesses_.opened.insert(real_path(save("out/own"))); }

  std::vector<std::string> folders_that_may_be_pruned() {
    CheckpointIndex index{scratch_ / "out", {.of_new_ones = Standing::foreign}};
    index.note_writer_has_ended(true);
    EXPECT_TRUE(index.scan());
    std::ranges::copy(provenance_.judge(index, witnesses_, started_ + Seconds{300}), std::back_inserter(claims_));
    provenance_.mark(index);
    std::vector<std::string> folders;
    for (const CheckpointPlace place : index.places(Standing::own))
      folders.push_back(index.at(place).folder().filename());
    return folders;
  }

  ScratchFolder scratch_;
  Time started_ = wall_now() - Seconds{100};
  Provenance provenance_{scratch_ / "out", started_, {}};
  Witnesses witnesses_;
  std::vector<Claim> claims_;
};

TEST_F(SavesThatCoincide, TheOtherIsNotClaimedInTheSameLook) {
  save("out/other");
  save_own();
  EXPECT_THAT(folders_that_may_be_pruned(), testing::ElementsAre("own"));
  EXPECT_EQ(std::ranges::count(claims_, Basis::inferred, &Claim::basis), 0);
}

TEST_F(SavesThatCoincide, TheOtherIsGivenUpOnceTheJobsOwnIsSeen) {
  save("out/other");
  ASSERT_THAT(folders_that_may_be_pruned(), testing::ElementsAre("other"));
  save_own();
  EXPECT_THAT(folders_that_may_be_pruned(), testing::ElementsAre("own"));
}

TEST(Provenance, ASaveThatBeganBeforeTheFirstLookIsStillTheJobs) {
  const ScratchFolder scratch;
  const Time now = wall_now();
  scratch.write("model_10.pt", content_of("model_10.pt", 1, 10));
  CheckpointIndex index{scratch.path(), {.of_new_ones = Standing::foreign}};
  index.note_writer_has_ended(true);
  ASSERT_TRUE(index.scan());
  const auto basis_if_it_had_written = [&](double bytes) {
    const Witnesses witnesses{.samples = {{now - Seconds{0.5}, bytes, {}}, {now + Seconds{99}, bytes, {}}}};
    return Provenance{scratch.path(), now - Seconds{1}, {}}.judge(index, witnesses, now + Seconds{100}).at(0).basis;
  };
  EXPECT_EQ(basis_if_it_had_written(1e6), Basis::inferred);
  EXPECT_EQ(basis_if_it_had_written(0), Basis::foreign);
}

TEST(SharedFolder, NothingSoundPinnedOrAnotherRunsIsLostAndARestartGetsAGoodOne) {
  std::int64_t deletions = 0;
  std::int64_t resumes = 0;
  for (unsigned seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    SharedFolder folder{seed};
    const int failures = testing::UnitTest::GetInstance()->current_test_info()->result()->total_part_count();
    for (int turn = 0;
         turn < 24 && failures == testing::UnitTest::GetInstance()->current_test_info()->result()->total_part_count();
         ++turn)
      folder.take_a_turn();
    deletions += folder.deletions;
    resumes += folder.resumes;
  }
  EXPECT_GT(deletions, 300) << "doing nothing would lose nothing too";
  EXPECT_GT(resumes, 300);
}

}  // namespace
}  // namespace trainsitter

#pragma once

#include <map>
#include <memory>

#include "checkpoint/discovery.hpp"
#include "model/probe_facts.hpp"

namespace trainsitter {

// What a checkpoint's own check has found.
struct Examination {
  Depth depth = Depth::structure;
  Checked<> outcome;
  Facts facts;
};

// Whose a checkpoint is, as a run sees it.
enum class Standing : std::uint8_t {
  foreign,
  unclaimed,  // It came during the run, elsewhere than the job saves, and no run is known to have written it.
  disputed,   // Another run has as good a claim.
  presumed,   // It may be resumed from, and is never deleted.
  own,
};

struct CheckpointPlace {
  std::size_t series;
  std::size_t at;
  bool operator==(const CheckpointPlace&) const = default;
};

struct IndexOptions {
  std::uint64_t min_bytes = 0;
  Standing of_new_ones = Standing::own;
  bool is_shallow = false;  // Only the folders of the known checkpoints are listed, wherever they lie.
};

// The checkpoints under one path, and what is known of each. Each is checked when it is first asked about, and that is
// remembered until it changes. A copy is cheap.
class CheckpointIndex {
 public:
  // A checkpoint has settled when it has not changed for this long, and nothing has it open for writing.
  static constexpr Seconds settle_time{2};

  CheckpointIndex(Path path, IndexOptions options);

  // Places from before no longer hold.
  Result<> scan();
  // Scans again after `settle_time`, if one is too fresh to have settled.
  Result<> scan_and_settle();
  // Then nothing is still being written, however recent.
  void note_writer_has_ended(bool ended) { writer_has_ended_ = ended; }
  void note_last_step(std::optional<Time> time) { last_step_ = time; }
  void note_saves(ReportedSaves saves) { saves_ = std::move(saves); }
  // For a shallow index. The paths are real.
  void add_known(const Path& checkpoint);
  bool is_shallow() const { return options_.is_shallow; }
  bool knows_a_place() const { return !is_shallow() || !known_.empty(); }
  // Where the job saves now.
  Path main_folder() const { return known_.empty() ? path_ : Path{last_known_folder_}; }

  const Checkpoint& at(CheckpointPlace place) const { return *entry(place).checkpoint; }
  const Examination& examined(CheckpointPlace place) const;
  // Reads all of it, unless that has been done.
  void verify(CheckpointPlace place, const Inspection& inspection);
  CheckpointReport report(CheckpointPlace place) const;
  bool has_settled(CheckpointPlace place) const;
  // Its framework has said, within the last hour, that the save is over.
  bool is_reported_whole(CheckpointPlace place) const;
  bool is_reported_timed(CheckpointPlace place) const { return is_reported_whole(place) && reported(place).is_timed; }
  // The probe has reported the last save of each series that was written to since then, and there is such a series.
  bool has_only_reported_saves(Time since) const;
  // Since any of them last changed, as of the last scan. Nothing if there are none.
  std::optional<Seconds> quiet_time() const;
  // A process that has a file in it open for writing.
  std::optional<int> writer_of(CheckpointPlace place) const;

  // A run has seen it written, so no copying has changed its time.
  bool has_true_time(CheckpointPlace place) const {
    return standing(place) == Standing::own && (is_shallow() || options_.of_new_ones == Standing::foreign);
  }
  Standing standing(CheckpointPlace place) const { return entry(place).standing; }
  void set_standing(CheckpointPlace place, Standing standing) { series_[place.series][place.at].standing = standing; }
  // Only --save-every asked for it.
  bool is_timed(CheckpointPlace place) const { return entry(place).is_timed; }
  void set_timed(CheckpointPlace place, bool is_timed) { series_[place.series][place.at].is_timed = is_timed; }

  // For the path of one checkpoint, these leave out its siblings.
  std::vector<CheckpointPlace> places(Standing least = Standing::presumed) const;
  std::vector<CheckpointPlace> places_in(std::size_t series, Standing least = Standing::presumed) const;
  std::size_t series_count() const { return series_.size(); }
  std::size_t size_of(std::size_t series) const { return series_[series].size(); }
  const Path& path() const { return path_; }

 private:
  bool has_stepped_since(const Checkpoint& checkpoint) const;
  struct Entry {
    std::shared_ptr<const Checkpoint> checkpoint;
    mutable std::shared_ptr<const Examination> examination;
    Time quiet_since;
    Standing standing{};
    bool is_timed = false;
    mutable bool is_closed = false;  // It was sound and at rest, and nothing had it open.
  };

  const Entry& entry(CheckpointPlace place) const { return series_[place.series][place.at]; }
  Entry entry_for(Checkpoint checkpoint, const Entry* before) const;
  Seconds quiet_for(CheckpointPlace place) const { return scanned_ - entry(place).quiet_since; }
  Result<std::vector<CheckpointSeries>> find_known() const;
  const ReportedSave* find_report(const Checkpoint& checkpoint) const;
  ReportedSave reported(CheckpointPlace place) const;
  bool may_still_be_written(CheckpointPlace place, Flaw flaw) const;

  Path path_;
  IndexOptions options_;
  std::map<std::string, std::set<std::string>> known_;  // Names, by folder.
  std::string last_known_folder_;
  ReportedSaves saves_;
  bool is_one_ = false;
  bool writer_has_ended_ = false;
  std::optional<Time> last_step_;
  std::vector<std::vector<Entry>> series_;
  Time scanned_;
  mutable std::shared_ptr<const std::map<std::string, int>> open_files_;
};

}  // namespace trainsitter

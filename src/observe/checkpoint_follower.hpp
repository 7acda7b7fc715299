#pragma once

#include "checkpoint/provenance.hpp"
#include "checkpoint/prune_plan.hpp"
#include "checkpoint/spare_keeper.hpp"
#include "model/job_control.hpp"
#include "model/run_snapshot.hpp"
#include "store/checkpoint_record.hpp"

namespace trainsitter {

struct CheckpointOptions {
  std::optional<Path> folder;
  bool finds_folder = false;  // Without one, it is wherever the job saves.
  std::uint64_t min_bytes = 0;
  PruneRules rules;
  bool auto_cleanup = false;
  std::optional<double> cleanup_percent;

  CheckpointIndex new_index(Standing of_new_ones) const {
    return {folder.value_or(real_path(".")), {min_bytes, of_new_ones, !folder}};
  }
  std::optional<std::int64_t> pruned_to() const { return auto_cleanup ? std::optional{rules.keep} : std::nullopt; }
};

// The run whose checkpoints are followed.
struct CheckpointOwner {
  Path run_folder;  // Empty if it is not recorded.
  Path runs_folder;
  Time started;
  std::vector<std::string> command;
  std::vector<Claim> adopted;  // For a run with no record to hold them.
  bool keeps_spare = false;
  bool may_have_saved = false;  // Before we came, or in a run that it continues.
  bool is_mirrored = false;
};

struct CheckpointLook {
  CheckpointSample sample;
  std::optional<std::string> trouble;
  std::vector<Note> notes;
};

// What a run and those that it continues have claimed, and their last spare.
struct Inheritance {
  std::vector<Claim> claims;
  std::optional<Spare> spare;
};
Inheritance inheritance_of(const CheckpointRecord& run, const CheckpointRecords& records);
// Tells a shallow index where a run has saved.
void add_claimed(CheckpointIndex& index, std::span<const Claim> claims);
// `with_peers`: also those of the same command, which are not rivals if they run the job's other nodes.
std::vector<Claim> rival_claims(const CheckpointRecord& run, const CheckpointRecords& records, bool with_peers);

// Follows a live run's checkpoints: tells which are its own, records and verifies those, and keeps a spare.
class CheckpointFollower {
 public:
  CheckpointFollower(const CheckpointOptions& options, const CheckpointOwner& owner);

  struct Situation {
    Witnesses witnesses;
    std::optional<Time> last_step;
    bool pins_spare = false;
    ReportedSaves saves;
  };

  // Returns false while no place is known where the job saves.
  bool find_places(const Situation& situation);
  // Lists the folder, and judges whose each checkpoint is.
  Result<> scan(Situation& situation);
  // Reads what is new and the run's own. `goes_on` is asked during a copy.
  CheckpointLook verify(const Situation& situation, const Inspection& inspection, const std::function<bool()>& goes_on);
  const CheckpointIndex& index() const { return index_; }

 private:
  const CheckpointRecord& own_record();
  void take_up_records();
  void search(const Witnesses& witnesses);

  CheckpointOptions options_;
  CheckpointOwner owner_;
  Time began_ = wall_now();
  CheckpointIndex index_;
  CheckpointRecords records_;
  CheckpointRecord unrecorded_;
  std::optional<Provenance> provenance_;
  std::optional<SpareKeeper> spare_;
  std::set<std::string> named_folders_;
  Time last_claim_;
  ReportedSaves saves_;  // By their real paths.
  std::map<std::string, std::string> real_paths_;
  Time next_search_;
  double written_at_search_ = 0;
};

}  // namespace trainsitter

#pragma once

#include <deque>
#include <set>

#include "checkpoint/checkpoint_index.hpp"
#include "model/reading.hpp"

namespace trainsitter {

// What a job had done at one moment, on the clock of file times.
struct WriterSample {
  Time time;
  std::optional<double> written_bytes;  // Without its output. Nothing if some of the job cannot be seen.
  std::optional<Position> position;
};

// What tells of who wrote a checkpoint.
struct Witnesses {
  std::deque<WriterSample> samples;
  std::set<int> pids;  // The job's.
  bool has_ended = false;
  std::set<std::string> opened;   // Absolute paths that the job has written to,
  std::set<std::string> folders;  // and folders that it has made, or that its command names.
};

// Knows which of the checkpoints in a folder a run has written.
class Provenance {
 public:
  // `known` are the claims of this run so far, and of the runs that it continues.
  Provenance(const Path& folder, Time started, std::span<const Claim> known);

  // Judges each new checkpoint that has settled, and returns those claims.
  std::vector<Claim> judge(const CheckpointIndex& index, const Witnesses& witnesses, Time now);
  // The claims of other runs.
  void set_rivals(std::span<const Claim> rivals);
  void mark(CheckpointIndex& index) const;

  Claim claim_on(const Checkpoint& checkpoint, Basis basis) const;

 private:
  struct Votes {
    int own = 0;
    int foreign = 0;
  };

  void add(const Claim& claim);
  const Claim* find(const Claim& asked) const;
  bool is_new(const Checkpoint& checkpoint) const;
  // `asked` names the checkpoint, and `claim` is ours on it, if we have one.
  Standing standing_of(const Checkpoint& checkpoint, const Claim& asked, const Claim* claim) const;
  std::optional<Basis> basis_for(const CheckpointIndex& index, CheckpointPlace place, const Witnesses& witnesses,
                                 Time now) const;

  std::string shown_folder_;
  std::string real_folder_;
  Time started_;
  std::multimap<std::string, Claim> claims_;  // By path.
  std::map<std::string, Time> adopted_;       // By series.
  std::map<std::string, Votes> votes_;        // By series.
  std::set<std::string> own_folders_;
  std::set<std::string> sure_folders_;  // Where the job was seen to save, or which it has named.
  std::multimap<std::string, Claim> rivals_;
  std::map<std::string, Basis> best_rival_;  // By series, of those written since we started.
  std::map<std::string, Basis> best_own_;
  std::optional<std::set<std::string>> there_before_;
  std::map<std::string, Time> noticed_;  // The last look before an unjudged one appeared.
  std::set<std::string> seen_open_;
  Time last_look_;
};

// Those of one run's claims that stand: a series that is mostly another's is so throughout.
std::vector<Claim> claims_that_stand(std::span<const Claim> claims);
// Those, and what it disowns in the series that it writes to.
std::vector<Claim> claims_as_a_rival(std::span<const Claim> claims);

}  // namespace trainsitter

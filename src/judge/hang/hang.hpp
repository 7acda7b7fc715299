#pragma once

#include <optional>

#include "judge/finding_book.hpp"
#include "model/limits.hpp"
#include "model/run_snapshot.hpp"

namespace trainsitter {

// Decides when a stall is a hang: soon on proof, and otherwise once waiting has cost more than a wrong restart would.
class HangDetector {
 public:
  HangDetector(FindingBook& book, const Limits& limits) : limits_{limits}, incident_{book} {}

  // One that an earlier watcher has seen.
  void recall_pause(Seconds pause) { recalled_pause_ = pause; }
  // `quiet` is of all the job's machines. `mismatch` is what the flight recorders prove, if anything.
  std::optional<Hang> judge(const RunSnapshot& run, const Quiet& quiet, const std::string& mismatch);

 private:
  struct Ruling {
    Hang hang;
    std::string reason;
  };

  void end_earlier_stall(const RunSnapshot& run);
  std::optional<Ruling> by_mismatch(const RunSnapshot& run, const std::string& mismatch);
  std::optional<Ruling> by_proof(const RunSnapshot& run, const Quiet& quiet);
  std::optional<Ruling> by_patience(const RunSnapshot& run, const Quiet& quiet) const;
  void report(const RunSnapshot& run, const std::string& reason);

  const Limits& limits_;
  Incident incident_;
  Seconds recalled_pause_{0};
  Time attempt_began_;
  Time stall_began_;
  std::optional<Time> proven_since_;
  std::optional<Time> mismatch_since_;
};

}  // namespace trainsitter

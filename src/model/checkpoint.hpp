#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "model/names.hpp"

namespace trainsitter {

// From best to worst.
enum class CheckpointState : std::uint8_t { intact, unverifiable, incomplete, corrupt };

template <>
struct EnumNames<CheckpointState> {
  static constexpr std::string_view names[] = {"intact", "unverifiable", "incomplete", "corrupt"};
};

struct CheckpointReport {
  std::string path;
  std::optional<std::int64_t> step;
  bool counts_epochs = false;  // The number in its name is an epoch.
  CheckpointState state = CheckpointState::incomplete;
  std::string reason;
  std::vector<std::string> remarks;
  bool good = false;  // Sound, and holds all that its siblings do.
  bool being_written = false;
  std::uint64_t bytes = 0;
  std::uint64_t files = 0;
  Time written;
  std::optional<std::int64_t> stored_step;  // What it says of itself.
  bool has_nan = false;
  bool is_surely_whole = false;  // Its save is known to be over.

  // In itself, however it compares with its siblings.
  bool is_sound() const { return state < CheckpointState::incomplete && !being_written; }
  bool is_bad() const { return state >= CheckpointState::incomplete && !being_written; }
};

// A folder of checkpoints at one moment.
struct CheckpointSurvey {
  Time time;
  std::string folder;
  // Of the series last written to, oldest first, without earlier runs'; and then a later "last.ckpt".
  std::vector<CheckpointReport> current;
  std::int64_t count = 0;  // Of all.
  std::uint64_t bytes = 0;

  const CheckpointReport* newest_good() const {
    const auto found = std::ranges::find(current.rbegin(), current.rend(), true, &CheckpointReport::good);
    return found == current.rend() ? nullptr : &*found;
  }
};

// How a run knows whether it wrote a checkpoint, from least to most sure that it did.
enum class Basis : std::uint8_t {
  foreign,
  presumed,  // Nothing speaks against it.
  adopted,   // It began from this series, which nobody else is known to have written.
  inferred,  // The job wrote that much, or had logged that step, at the time.
  named,     // Its command names the folder, or the job made it.
  seen,      // The job had it open.
};

template <>
struct EnumNames<Basis> {
  static constexpr std::string_view names[] = {"foreign", "presumed", "adopted", "inferred", "named", "seen"};
};

// A run's word on one checkpoint, or with no path on a series up to that time.
struct Claim {
  std::string path;  // These two are absolute.
  std::string series;
  Time written;
  Basis basis{};
  bool is_timed = false;  // Only --save-every asked for it.
};

// A second copy of a job's only good checkpoint, which the job is about to overwrite or replace.
struct Spare {
  std::string folder;  // It holds nothing else.
  std::string origin;  // These two are absolute.

  std::string path() const { return folder + origin.substr(std::min(origin.rfind('/'), origin.size())); }
};

struct PruneDecision {
  CheckpointReport checkpoint;
  bool keep = true;
  std::string reason;
  bool deleted = false;
};

}  // namespace trainsitter

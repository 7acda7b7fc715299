#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "model/failure.hpp"

namespace trainsitter {

// What a line proves. Where several signatures match a line, the first in the table counts.
enum class Proof : std::uint8_t {
  harmless,  // Looks like one of the signatures below, and is not.
  closing,   // The job has left its training loop, for whatever reason.
  finish,    // The training came to its end.
  outside,   // The kernel or the scheduler names the cause, which overrides whatever the job made of it.
  fatal,     // The cause, and the job died of it.
  cause,     // The same in an exception. Anywhere else it counts only if the job is known to have died.
  stop,      // The job was told to stop, and says why. Later errors are fallout.
  cancel,    // The job was told to stop, perhaps because it had already failed.
  teardown,  // The launcher ends the other tasks, since one has failed. Their cancellation is fallout.
  signal,    // A process was killed by a signal.
  symptom,   // A timeout or a broken link: the cause only if nothing explains it.
  echo,      // What the other processes say when one has died.
  wrapper,   // Proves the death and no more.
};

struct FailureSignature {
  Proof proof;
  Cause cause;
  std::string_view pattern;      // RE2
  std::string_view advice = {};  // In place of the cause's own.
};

std::span<const FailureSignature> failure_signatures();

// The first signature that matches, or null.
const FailureSignature* match_signature(std::string_view line);

}  // namespace trainsitter

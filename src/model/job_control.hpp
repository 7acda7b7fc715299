#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/checkpoint.hpp"

// What the policy asks of those who act for it, and what they answer.
namespace trainsitter {

enum class Haste : std::uint8_t {
  gently,   // The main process gets the chance to stop its workers.
  firmly,   // SIGTERM to all.
  at_once,  // SIGKILL to all.
};

template <>
struct EnumNames<Haste> {
  static constexpr std::string_view names[] = {"gently", "firmly", "at_once"};
};

// A line for the run's journal and its owner.
struct Note {
  std::string action;  // Such as "restart" or "trouble".
  std::string message;
};

// Where the loss began to go wrong, and how far the job went on from there.
struct Onset {
  std::int64_t step = 0;
  Time time;
  std::int64_t reached = 0;
  // Where it became NaN. A checkpoint from before that is better than none.
  std::optional<std::int64_t> fatal_step;
  Time fatal_time;
  Time stage_began;  // When the steps last started again, as for another fold. Earlier saves count other steps.

  std::optional<Onset> at_the_latest() const {
    return fatal_step ? std::optional{Onset{*fatal_step, fatal_time, reached, {}, {}, stage_began}} : std::nullopt;
  }
  bool comes_after(const CheckpointReport& checkpoint) const;

  bool operator==(const Onset&) const = default;
};

// Asks for the checkpoint that the next attempt starts from.
struct ResumeRequest {
  bool moves_aside = false;
  bool job_has_ended = false;
  bool expects_checkpoints = false;  // Some have been seen, so an empty folder is one that cannot be read.
  std::optional<Onset> before;
  std::optional<std::string> distrusted;
};

struct Resume {
  std::optional<CheckpointReport> checkpoint;  // With an absolute path.
  std::vector<Note> notes;                     // Why it was chosen, and what was moved.
  std::vector<std::string> obstacles;          // Newer bad ones that have not been moved.
  std::optional<std::string> trouble;          // Something newer is still in the job's way.
  std::optional<std::string> unreadable;       // Why nothing can be chosen for now.
  bool may_pass = true;                        // Unlike a wrong path, or a lack of permission.
};

struct RequeueRequest {
  enum class When : std::uint8_t { never, if_timed_out, unless_cancelled };

  When when = When::never;  // With `never` it only asks whether the job has requeued itself.
  std::optional<std::string> excluded_node;
};

struct RequeueReport {
  bool is_queued = false;
  std::string message;  // What was done, or why nothing was.
};

// Whether an attempt that has ended has left every node. Its launcher may exit before it has.
struct Departure {
  bool is_complete = false;
  std::optional<std::string> obstacle;  // Why no other attempt can follow in this allocation.
};

}  // namespace trainsitter

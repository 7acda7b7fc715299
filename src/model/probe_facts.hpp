#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "base/clock.hpp"

// What the probe in a job reports, and what it is told.
namespace trainsitter {

struct ReportedSave {
  bool is_open = false;
  std::optional<Time> complete;  // On the clock of files. Only a framework knows that nothing more belongs to it.
  bool is_timed = false;         // Only --save-every asked for it.
  Time began;                    // Tells a save from the one before it to the same path.

  bool operator==(const ReportedSave&) const = default;
};
// By their absolute paths.
using ReportedSaves = std::map<std::string, ReportedSave>;

// How the ranks have taken the latest order to save.
struct OrderStatus {
  std::int64_t id = 0;
  std::optional<std::int64_t> highest_promise;  // Once each has made one.
  bool is_answered = false;                     // By each, or refused by one.
  std::string path;                             // Empty if it was refused.
  Time answered;
};

// Of the present attempt.
struct ProbeFacts {
  std::optional<Time> loop_began;
  std::string framework;  // Empty for a plain loop.
  std::string folder;     // Where the framework saves.
  bool can_save = false;  // Every rank is in a loop that takes orders.
  bool handles_sigterm = false;
  bool handles_warning = false;
  bool is_resuming = false;  // A loop has been resumed, or the checkpoint is of one that was still to come.
  bool is_handed = false;    // The probe gives it its checkpoint.
  std::string pause;         // A phase of some rank's that explains a silence.

  bool sees_saves = false;  // In any attempt.
  std::string last_save;
  std::optional<Time> last_save_ended;
  Seconds longest_save{0};
  std::string resume_args;  // Those that its own options suggest.
  bool has_sigterm = false;
  std::string starts_over_at;  // It has read no checkpoint, and waits to save there.
  OrderStatus order;
};

struct ProbeOrders {
  int attempt = 0;
  bool has_loss = false;  // So it need not be sampled.
  std::int64_t save = 0;  // The id of the latest order.
  bool holds = false;     // Take no step after that save.
  bool stops = false;     // Keep no SIGTERM back.
  bool is_timed = false;  // Only --save-every asked for that save.

  bool operator==(const ProbeOrders&) const = default;
};

}  // namespace trainsitter

#pragma once

#include <memory>
#include <span>

#include "base/window.hpp"
#include "control/run/channels.hpp"
#include "control/run/outbox.hpp"

namespace trainsitter {

// The argument with which the program runs as a watcher.
inline constexpr std::string_view watcher_argument = "--watcher";

// The front's hold on the watcher: its process, and a socket that outlives it, so that a new watcher finds what the
// last had not read.
class WatcherLink {
 public:
  static Result<std::unique_ptr<WatcherLink>> open(std::string brief, Holdings holdings, const Wakeup& on_backlog);
  WatcherLink(Fd ours, Fd theirs, std::string brief, Holdings holdings, const Wakeup& on_backlog);

  // Fails if watchers keep dying.
  Result<> start_watcher(JobStart start, std::span<const Channel> channels);
  // Waits a moment for it to leave by itself, unless it is to stay.
  void dismiss(bool stays);
  void note_death() { watcher_.reset(); }

  std::optional<ProcessId> watcher() const { return watcher_; }
  int fd() const { return ours_.get(); }
  Outbox& outbox() { return outbox_; }
  std::optional<Message> receive() { return reader_.receive(ours_.get()); }

 private:
  Fd ours_;
  Fd theirs_;
  std::string brief_;
  Holdings holdings_;
  Outbox outbox_;
  MessageReader reader_;
  std::optional<ProcessId> watcher_;
  Window<Time, 16> starts_;
  int started_ = 0;
};

// The watcher's side of the brief.
struct WatcherBrief {
  JobStart start;
  std::string settings;
};
Result<WatcherBrief> read_brief();

}  // namespace trainsitter

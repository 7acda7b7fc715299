#pragma once

#include <deque>
#include <mutex>
#include <string>

#include "base/wakeup.hpp"
#include "control/run/messages.hpp"

namespace trainsitter {

// The front's messages to the watcher. Sending never waits: what the watcher has not taken is kept up to a limit,
// beyond which output goes unrecorded and the job goes on.
class Outbox {
 public:
  static constexpr std::size_t max_backlog_bytes = std::size_t{64} << 20;

  Outbox(int socket, const Wakeup& on_backlog) : socket_{socket}, on_backlog_{on_backlog} {}

  void send(MessageType type, std::string_view payload, std::uint8_t stream = 0);
  // Other threads' messages wait while the lock is held, and so come after the holder's.
  std::unique_lock<std::recursive_mutex> hold() { return std::unique_lock{mutex_}; }
  // Call when the socket has room. Returns whether anything went.
  bool flush();
  bool has_backlog() const;
  // An eventfd. It ends the watcher's rest.
  int bell_fd() const { return bell_.fd(); }

 private:
  struct Waiting {
    MessageHeader header;
    std::string payload;
  };

  int socket_;
  const Wakeup& on_backlog_;
  Wakeup bell_;
  mutable std::recursive_mutex mutex_;
  std::deque<Waiting> backlog_;
  std::size_t backlog_bytes_ = 0;
  std::uint64_t lost_bytes_ = 0;
};

}  // namespace trainsitter

#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <thread>

#include "control/run/channels.hpp"
#include "control/run/outbox.hpp"

namespace trainsitter {

// Copies one channel to its target and to the watcher, on a thread of its own: a reader that stops holds up the job
// just as it would without us, and holds up nothing else.
class Relay {
 public:
  Relay(const Channel& channel, std::uint8_t stream, Outbox& outbox, const Wakeup& on_drained);
  ~Relay();

  // Prints our own lines between the job's.
  void say(std::string_view lines);

  // Asks it to pass on all that has been written or said so far.
  void drain();
  bool is_drained() const { return drains_done_ == drains_asked_; }

 private:
  void run();
  void copy_and_rest();
  // Returns the number of bytes copied.
  std::size_t copy_some();
  void print_remarks(bool at_once);

  const Channel& channel_;
  std::uint8_t stream_;
  Outbox& outbox_;
  const Wakeup& on_drained_;
  Wakeup wakeup_;
  std::atomic<int> drains_asked_ = 0;
  std::atomic<int> drains_done_ = 0;
  std::atomic<bool> quitting_ = false;

  std::mutex mutex_;
  std::string remarks_;
  std::optional<Time> remarks_due_;

  std::string buffer_;
  Time last_copy_;
  bool within_line_ = false;
  bool source_closed_ = false;
  std::thread thread_;
};

}  // namespace trainsitter

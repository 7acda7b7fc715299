#include "control/run/relay.hpp"

#include <poll.h>

#include "host/priority.hpp"

namespace trainsitter {

Relay::Relay(const Channel& channel, std::uint8_t stream, Outbox& outbox, const Wakeup& on_drained)
    : channel_{channel},
      stream_{stream},
      outbox_{outbox},
      on_drained_{on_drained},
      buffer_(max_message_payload, '\0'),
      thread_{[this] { run(); }} {}

Relay::~Relay() {
  quitting_ = true;
  wakeup_.raise();
  thread_.join();
}

void Relay::say(std::string_view lines) {
  constexpr std::size_t most_unread = 1 << 20;
  const std::scoped_lock lock{mutex_};
  if (remarks_.size() < most_unread) remarks_ += lines;
  wakeup_.raise();
}

void Relay::drain() {
  ++drains_asked_;
  wakeup_.raise();
}

void Relay::run() {
  yield_to_the_job();
  while (!quitting_) {
    pollfd watched[] = {{source_closed_ ? -1 : channel_.ours.get(), POLLIN, 0}, {wakeup_.fd(), POLLIN, 0}};
    ::poll(watched, std::size(watched), remarks_due_ ? milliseconds_until(*remarks_due_) : -1);
    if (watched[0].revents != 0) copy_and_rest();
    if (watched[1].revents == 0 && !remarks_due_) continue;

    wakeup_.reset();
    const int asked = drains_asked_;
    const bool draining = asked != drains_done_;
    // No more than a full pipe holds, in case something left behind writes without end.
    constexpr std::size_t most_drained = 2 << 20;
    for (std::size_t copied = 0, some = 1; draining && some > 0 && copied < most_drained; copied += some)
      some = copy_some();
    print_remarks(draining);
    drains_done_ = asked;
    if (draining) on_drained_.raise();
  }
}

// Waking us is the dearest part of a job's write, so under a flood the pipe is left to fill for a moment.
void Relay::copy_and_rest() {
  constexpr std::size_t most = 1 << 20;
  std::size_t copied = 0;
  // A short read has most likely emptied the pipe.
  constexpr std::size_t short_read = 512;
  for (std::size_t some = short_read; some >= short_read && copied < most; copied += some) some = copy_some();
  const bool flooded = steady_now() - std::exchange(last_copy_, steady_now()) < Seconds{0.01};
  if (flooded && copied < channel_.capacity / 2) std::this_thread::sleep_for(std::chrono::milliseconds{2});
}

std::size_t Relay::copy_some() {
  const auto bytes = read_some(channel_.ours.get(), buffer_);
  if (!bytes || bytes->empty()) {
    source_closed_ = bytes || bytes.error().number != EAGAIN;
    return 0;
  }
  // An output that is closed or full must not end the job, and the run folder still gets everything.
  outbox_.send(MessageType::output, *bytes, stream_);
  write_or_drop(channel_.target, *bytes);
  within_line_ = !bytes->ends_with('\n');
  return bytes->size();
}

void Relay::print_remarks(bool at_once) {
  std::string lines;
  {
    const std::scoped_lock lock{mutex_};
    if (remarks_.empty()) return;
    // A line that does not end soon is a bar or a prompt.
    constexpr Seconds longest_wait{0.25};
    if (!remarks_due_) remarks_due_ = steady_now() + longest_wait;
    if (within_line_ && !at_once && steady_now() < *remarks_due_) return;
    lines = std::exchange(remarks_, {});
  }
  remarks_due_.reset();
  if (std::exchange(within_line_, false)) lines.insert(0, "\n");
  write_or_drop(channel_.target, lines);
}

}  // namespace trainsitter

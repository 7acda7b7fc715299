#include "control/run/front_link.hpp"

#include <poll.h>
#include <sys/eventfd.h>

namespace trainsitter {

void FrontLink::rest(Time until) {
  pollfd watched[] = {{bell_.get(), POLLIN, 0}, {socket_.get(), 0, 0}};
  ::poll(watched, std::size(watched), milliseconds_until(until));
  eventfd_t rings = 0;
  if (watched[0].revents != 0) ::eventfd_read(bell_.get(), &rings);
}

void FrontLink::tell(MessageType type, std::string_view payload, Seconds age) {
  const auto sent = std::chrono::steady_clock::now() - std::chrono::duration_cast<std::chrono::nanoseconds>(age);
  // Only an order is worth waiting for a front that is suspended.
  send_message(socket_.get(), {.type = type, .sent = sent}, payload,
               type == MessageType::done || type == MessageType::stop || type == MessageType::restart);
}

void FrontLink::say(std::string_view lines) {
  if (!quiet_) is_closed() ? write_or_drop(STDERR_FILENO, lines) : tell(MessageType::remark, lines);
}

void FrontLink::keep_waiting() {
  if (steady_now() - told_alive_ < Seconds{0.5}) return;
  told_alive_ = steady_now();
  tell(MessageType::alive, "");
}

}  // namespace trainsitter

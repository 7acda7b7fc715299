#include "control/run/outbox.hpp"

namespace trainsitter {

void Outbox::send(MessageType type, std::string_view payload, std::uint8_t stream) {
  const std::scoped_lock lock{mutex_};
  if (type == MessageType::output && backlog_bytes_ > max_backlog_bytes) {
    lost_bytes_ += payload.size();
    return;
  }
  const MessageHeader header{.type = type,
                             .stream = stream,
                             .lost_bytes = std::exchange(lost_bytes_, 0),
                             .sent = std::chrono::steady_clock::now()};
  const bool is_sent = backlog_.empty() && send_message(socket_, header, payload, false);
  if (!is_sent || !is_redraw(type, payload)) bell_.raise();
  if (is_sent) return;
  if (backlog_.empty()) on_backlog_.raise();
  backlog_.push_back({header, std::string{payload}});
  backlog_bytes_ += sizeof(Waiting) + payload.size();
}

bool Outbox::flush() {
  const std::scoped_lock lock{mutex_};
  const std::size_t before = backlog_.size();
  for (; !backlog_.empty(); backlog_.pop_front()) {
    Waiting& waiting = backlog_.front();
    waiting.header.backlogged = backlog_bytes_ > max_backlog_bytes / 2;
    if (!send_message(socket_, waiting.header, waiting.payload, false)) break;
    backlog_bytes_ -= sizeof(Waiting) + waiting.payload.size();
  }
  if (backlog_.size() == before) return false;
  bell_.raise();
  return true;
}

bool Outbox::has_backlog() const {
  const std::scoped_lock lock{mutex_};
  return !backlog_.empty();
}

}  // namespace trainsitter

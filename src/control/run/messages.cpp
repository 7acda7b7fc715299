#include "control/run/messages.hpp"

#include <sys/socket.h>

#include <cstring>

#include "model/json.hpp"

namespace trainsitter {
namespace {

Json encoded(const ProcessId& id) { return {{"pid", id.pid}, {"start", id.start_ticks}}; }

ProcessId decoded_process(const Json& json) {
  return {member_as<pid_t>(json, "pid").value_or(0), member_as<std::uint64_t>(json, "start").value_or(0)};
}

Json first_pids(const std::vector<pid_t>& pids) {
  constexpr std::ptrdiff_t most = 100;
  return std::vector(pids.begin(), pids.begin() + std::min(std::ssize(pids), most));
}

}  // namespace

std::string encode(const JobStart& start) {
  Json helpers = Json::array();
  for (const ProcessId& helper : start.helpers) helpers.push_back(encoded(helper));
  return to_text({{"front", encoded(start.front)},
                  {"job", encoded(start.job)},
                  {"helpers", helpers},
                  {"streams", start.streams},
                  {"attempt", start.attempt},
                  {"earlier_watchers", start.earlier_watchers},
                  {"rereads_output", start.rereads_output}});
}

JobStart decode_start(std::string_view payload) {
  const Json json = parse_object(payload);
  JobStart start{.front = decoded_process(json.at("front")),
                 .job = decoded_process(json.at("job")),
                 .streams = json.at("streams"),
                 .attempt = json.at("attempt"),
                 .earlier_watchers = json.at("earlier_watchers"),
                 .rereads_output = json.at("rereads_output")};
  for (const Json& helper : json.at("helpers")) start.helpers.push_back(decoded_process(helper));
  return start;
}

std::string encode(const JobEnd& end) {
  return to_text({{"attempt", end.attempt},
                  {"status", end.exit.status},
                  {"signal", json_of(end.exit.signal)},
                  {"stop_signal", json_of(end.exit.stop_signal)},
                  {"stopped_by_us", end.stopped_by_us},
                  {"stop_grounds", end.stop_grounds},
                  {"is_last", end.is_last},
                  {"left_running", first_pids(end.left_running)},
                  {"unkillable", first_pids(end.unkillable)}});
}

JobEnd decode_end(std::string_view payload) {
  const Json json = parse_object(payload);
  return {.attempt = json.at("attempt"),
          .exit = {.status = json.at("status"),
                   .signal = member_as<int>(json, "signal"),
                   .stop_signal = member_as<int>(json, "stop_signal")},
          .stopped_by_us = json.at("stopped_by_us"),
          .stop_grounds = json.at("stop_grounds"),
          .is_last = json.at("is_last"),
          .left_running = json.at("left_running"),
          .unkillable = json.at("unkillable")};
}

// MessagePack, because paths need not be UTF-8.
std::string encode(const Restart& restart) {
  std::string bytes;
  Json variables = Json::object();
  for (const auto& [name, value] : restart.variables) variables[name] = json_of(value);
  Json::to_msgpack(Json::array({restart.arguments, restart.checkpoint, variables}), bytes);
  return bytes;
}

Restart decode_restart(std::string_view payload) {
  const Json parts = Json::from_msgpack(payload);
  Restart restart{strings_in(parts[0]), parts[1]};
  for (const auto& [name, value] : parts[2].items()) restart.variables[name] = json_as<std::string>(value);
  return restart;
}

bool send_message(int socket, const MessageHeader& header, std::string_view payload, bool wait) {
  iovec parts[] = {{const_cast<MessageHeader*>(&header), sizeof header},
                   {const_cast<char*>(payload.data()), std::min(payload.size(), max_message_payload)}};
  const msghdr message{.msg_iov = parts, .msg_iovlen = std::size(parts)};
  return TEMP_FAILURE_RETRY(::sendmsg(socket, &message, MSG_NOSIGNAL | (wait ? 0 : MSG_DONTWAIT))) >= 0;
}

std::optional<Message> MessageReader::receive(int socket) {
  ssize_t size = ::recv(socket, buffer_.data(), buffer_.size(), MSG_DONTWAIT);
  // A peer that died with messages unread is reported once, before what it had sent.
  if (size < 0 && errno == ECONNRESET) size = ::recv(socket, buffer_.data(), buffer_.size(), MSG_DONTWAIT);
  closed_ |= size == 0;
  if (size < static_cast<ssize_t>(sizeof(MessageHeader))) return std::nullopt;
  Message message{.payload =
                      std::string_view{buffer_.data(), static_cast<std::size_t>(size)}.substr(sizeof(MessageHeader))};
  std::memcpy(&message.header, buffer_.data(), sizeof message.header);
  return message;
}

}  // namespace trainsitter

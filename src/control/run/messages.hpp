#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "host/spawn.hpp"
#include "model/failure.hpp"
#include "model/job_control.hpp"

// What the front and the watcher tell each other, over a socket that keeps messages whole.
namespace trainsitter {

enum class MessageType : std::uint8_t {
  // From the front.
  output,
  started,     // JobStart
  ended,       // JobEnd
  warned,      // The signal, and whether the job has it too, as a byte each.
  terminated,  // A SIGTERM is being kept from the job.
  // From the watcher.
  grace,  // The seconds for which one is to be, as text.
  alive,  // Busy, and worth waiting for.
  remark,
  stepped,  // The seconds between steps, as text.
  finished_stepping,
  stop,     // A Haste, as one byte, and the grounds.
  restart,  // Restart
  lingers,  // It has work to do after it is done.
  done,     // The exit status, as text.
};

struct MessageHeader {
  MessageType type{};
  std::uint8_t stream = 0;
  bool backlogged = false;       // The watcher is so far behind that it should only record.
  std::uint64_t lost_bytes = 0;  // Of output before this message, for which there was no room.
  std::chrono::steady_clock::time_point sent;
};

inline constexpr std::size_t max_message_payload = std::size_t{1} << 16;

// Output that only draws a progress bar anew. It is the one kind of message that may wait while the watcher rests.
inline bool is_redraw(MessageType type, std::string_view payload) {
  constexpr std::size_t longest = 1024;
  return type == MessageType::output && payload.size() <= longest && payload.contains('\r') && !payload.contains('\n');
}

// The watcher's descriptors.
inline constexpr int watcher_link_fd = 3;
inline constexpr int watcher_brief_fd = 4;
inline constexpr int watcher_claim_fd = 5;
inline constexpr int watcher_lease_fd = 6;
inline constexpr int watcher_lifeline_fd = 7;
inline constexpr int watcher_bell_fd = 8;
inline constexpr int watcher_first_stream_fd = 9;  // And the next, if stdout and stderr are apart.

// Descriptors that hold something for the run while the front or the watcher lives.
struct Holdings {
  int claim = -1;
  int lease = -1;
  int lifeline = -1;  // Of the output's keeper.
};

// What one start of the job adds to its command.
struct Restart {
  std::vector<std::string> arguments;
  std::string checkpoint;
  VariableChanges variables;  // These hold for later starts too.
};

struct JobStart {
  ProcessId front;
  ProcessId job;
  std::vector<ProcessId> helpers;  // The front's children that are not the job's.
  int streams = 0;
  int attempt = 1;
  int earlier_watchers = 0;
  bool rereads_output = true;
};

struct JobEnd {
  int attempt = 1;
  JobExit exit;
  bool stopped_by_us = false;
  std::string stop_grounds;  // Handed back, since the watcher that gave them may have died.
  bool is_last = false;      // The front will not start it again.
  std::vector<pid_t> left_running;
  std::vector<pid_t> unkillable;
};

std::string encode(const JobStart& start);
std::string encode(const JobEnd& end);
std::string encode(const Restart& restart);
Restart decode_restart(std::string_view payload);
JobStart decode_start(std::string_view payload);
JobEnd decode_end(std::string_view payload);

// Returns false if it was not sent: the socket is full and `wait` is not set, or the other side is gone.
bool send_message(int socket, const MessageHeader& header, std::string_view payload, bool wait);

struct Message {
  MessageHeader header;
  std::string_view payload;
};

// Takes whole messages off the socket between the front and the watcher.
class MessageReader {
 public:
  // Nothing if none is waiting. The payload holds until the next call.
  std::optional<Message> receive(int socket);
  bool is_closed() const { return closed_; }

 private:
  std::string buffer_ = std::string(sizeof(MessageHeader) + max_message_payload, '\0');
  bool closed_ = false;
};

}  // namespace trainsitter

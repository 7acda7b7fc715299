#include "host/waits.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/little_endian.hpp"
#include "base/text.hpp"
#include "host/process.hpp"

namespace trainsitter {
namespace {

struct SystemCall {
  long number = -1;
  std::array<std::uint64_t, 4> arguments{};
};

std::optional<SystemCall> system_call_of(const Path& thread) {
  const std::string text = read_file(thread / "syscall").value_or("");
  const auto words = split_at_spaces(text);
  SystemCall call;
  if (words.size() <= call.arguments.size()) return std::nullopt;
  call.number = parse_integer<long>(words[0]).value_or(-1);
  for (std::size_t at = 0; at < call.arguments.size(); ++at)
    std::from_chars(words[at + 1].substr(2).begin(), words[at + 1].end(), call.arguments[at], 16);
  return call;
}

Wait kind_of_lock(const std::optional<SystemCall>& call) {
  if (!call || call->number != SYS_futex || call->arguments[3] != 0) return Wait::other;
  const std::uint64_t command = call->arguments[1] & static_cast<std::uint64_t>(FUTEX_CMD_MASK);
  if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET) return Wait::other;
  return (call->arguments[1] & FUTEX_PRIVATE_FLAG) != 0 ? Wait::lock : Wait::shared_lock;
}

// The descriptors of a poll that waits for input with no time limit.
std::vector<int> endlessly_polled(int pid, const SystemCall& call) {
  bool is_endless = call.number == SYS_ppoll && call.arguments[2] == 0;
#ifdef SYS_poll
  is_endless |= call.number == SYS_poll && static_cast<int>(call.arguments[2]) < 0;
#endif
  constexpr std::uint64_t most = 4096;
  const auto memory = is_endless && call.arguments[1] <= most ? open_file(proc_path(pid, "mem"), O_RDONLY) : fail("");
  if (!memory) return {};
  std::string bytes(call.arguments[1] * sizeof(pollfd), '\0');
  if (read_at(memory->get(), bytes, call.arguments[0]).value_or("").size() != bytes.size()) return {};
  std::vector<int> descriptors;
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(pollfd)) {
    const auto polled = load_little<pollfd>(bytes, at);
    if (polled.events != POLLIN) return {};
    descriptors.push_back(polled.fd);
  }
  return descriptors;
}

// A writer waits only on a pipe that is full.
bool may_be_full(int pid, const OpenChannel& pipe) {
  const auto copy = open_file(proc_path(pid, fmt::format("fd/{}", pipe.descriptor)), O_WRONLY | O_NONBLOCK);
  int unread = 0;
  return !copy || ::ioctl(copy->get(), FIONREAD, &unread) != 0 || unread > 0;
}

// A channel is named by its pipe, or by the socket that receives. Zero stands for one that anybody may open.
std::optional<std::uint64_t> channel_awaited(int pid, const OpenChannel& open, Wait wait, const SocketTable& sockets) {
  if (!open.is_socket) {
    const bool fits = wait == Wait::read ? open.reads : open.writes && may_be_full(pid, open);
    return fits ? std::optional{open.inode} : std::nullopt;
  }
  const auto socket = sockets.unix_streams.find(open.inode);
  if (socket == sockets.unix_streams.end()) return std::nullopt;
  if (wait == Wait::read) return open.inode;
  return socket->second.has_unread_output ? std::optional{socket->second.peer} : std::nullopt;
}

Wait kind_of_wait(char state, std::string_view channel) {
  if (state == 'T' || state == 't' || contains_any(channel, {"tty_read", "tty_write"})) return Wait::person;
  if (state == 'D' || is_storage_wait(channel)) return Wait::storage;
  if (contains_any(channel, {"pipe_read", "unix_stream_read", "unix_stream_data_wait", "poll"})) return Wait::read;
  if (contains_any(channel, {"pipe_write", "sock_alloc_send"})) return Wait::write;
  if (channel == "do_wait") return Wait::child;
  return channel.contains("futex") ? Wait::lock : Wait::other;
}

}  // namespace

std::vector<OpenChannel> open_channels_of(int pid, bool only_sockets) {
  std::vector<OpenChannel> channels;
  for (const int descriptor : numbered_entries(proc_path(pid, "fd"))) {
    const Path link = proc_path(pid, fmt::format("fd/{}", descriptor));
    // The link is read and not followed, since a file system that hangs must not hold us up.
    const std::string target = link_target(link);
    const bool is_socket = target.starts_with("socket:[");
    if (!is_socket && (only_sockets || !target.starts_with("pipe:["))) continue;
    const std::size_t number = target.find('[') + 1;
    OpenChannel channel{descriptor,
                        parse_integer<std::uint64_t>(target.substr(number, target.size() - number - 1)).value_or(0),
                        is_socket};
    if (struct stat status{}; !is_socket && ::lstat(link.c_str(), &status) == 0) {
      channel.reads = (status.st_mode & S_IRUSR) != 0;
      channel.writes = (status.st_mode & S_IWUSR) != 0;
    }
    channels.push_back(channel);
  }
  return channels;
}

std::string wait_channel_of(const Path& thread) {
  const std::string channel = printable(read_file(thread / "wchan").value_or(""));
  return channel == "0" ? "" : channel;
}

bool is_storage_wait(std::string_view wait_channel) {
  return contains_any(wait_channel, {"request_wait_answer", "fuse", "nfs", "rpc_wait", "ptlrpc"});
}

bool would_wake_early(int pid) {
  const Path thread = proc_path(pid, "");
  const std::string channel = wait_channel_of(thread);
  if (contains_any(channel, {"pause", "sigsuspend"})) return true;
  // Python sleeps until a time, and C's sleep() for a length that a signal cuts short.
  const auto call = channel.contains("nanosleep") ? system_call_of(thread) : std::nullopt;
  return call && !(call->number == SYS_clock_nanosleep && (call->arguments[1] & TIMER_ABSTIME) != 0);
}

void read_wait(int pid, char state, std::span<const OpenChannel> open, const SocketTable& sockets,
               ThreadSnapshot& thread) {
  const Path folder = proc_path(pid, fmt::format("task/{}", thread.id));
  const std::string channel = wait_channel_of(folder);
  thread.wait = kind_of_wait(state, channel);
  if (thread.wait < Wait::read) return;
  const auto call = system_call_of(folder);
  if (thread.wait == Wait::lock) {
    thread.wait = kind_of_lock(call);
    return;
  }
  const int first_argument = call ? static_cast<int>(call->arguments[0]) : -1;
  if (thread.wait == Wait::child) {
    if (call && call->number == SYS_wait4 && first_argument > 0) thread.awaited_child = first_argument;
    return;
  }
  if (channel.contains("poll")) {
    for (const int descriptor : call ? endlessly_polled(pid, *call) : std::vector<int>{}) {
      const auto one = std::ranges::find(open, descriptor, &OpenChannel::descriptor);
      thread.channels.push_back(one == open.end() ? 0 : channel_awaited(pid, *one, Wait::read, sockets).value_or(0));
    }
    if (thread.channels.empty()) thread.wait = Wait::other;
    return;
  }
  const bool on_socket = !channel.contains("pipe_");
  for (const OpenChannel& one : open) {
    if (one.is_socket != on_socket || (call && one.descriptor != first_argument)) continue;
    if (const auto awaited = channel_awaited(pid, one, thread.wait, sockets)) thread.channels.push_back(*awaited);
  }
  if (thread.channels.empty()) thread.channels.push_back(0);
}

}  // namespace trainsitter

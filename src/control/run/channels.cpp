#include "control/run/channels.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>

#include <array>
#include <cstdlib>

#include "host/spawn.hpp"

namespace trainsitter {
namespace {

std::optional<Channel> open_terminal(int target) {
  termios settings{};
  if (::tcgetattr(target, &settings) != 0) return std::nullopt;
  Fd master{::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)};
  std::array<char, 128> name{};
  if (!master || ::grantpt(master.get()) != 0 || ::unlockpt(master.get()) != 0 ||
      ::ptsname_r(master.get(), name.data(), name.size()) != 0) {
    return std::nullopt;
  }
  auto slave = open_file(name.data(), O_RDWR);
  // The real terminal turns "\n" into "\r\n", and must be the only one to.
  settings.c_oflag &= ~static_cast<tcflag_t>(OPOST);
  if (!slave || ::tcsetattr(slave->get(), TCSANOW, &settings) != 0) return std::nullopt;
  Channel channel{std::move(master), std::move(*slave), target};
  copy_window_size(channel);
  return channel;
}

Result<Channel> open_channel(int target) {
  if (auto terminal = open_terminal(target)) return std::move(*terminal);
  auto pipe = make_pipe();
  if (!pipe) return std::unexpected(pipe.error());
  // Room for the job to write on while we wait for a CPU.
  constexpr int pipe_bytes = 1 << 20;
  const int capacity = std::max(0, ::fcntl(pipe->read_end.get(), F_SETPIPE_SZ, pipe_bytes));
  return Channel{std::move(pipe->read_end), std::move(pipe->write_end), target, static_cast<std::size_t>(capacity)};
}

bool outputs_are_one() {
  struct stat out{};
  struct stat err{};
  return ::fstat(STDOUT_FILENO, &out) == 0 && ::fstat(STDERR_FILENO, &err) == 0 && out.st_dev == err.st_dev &&
         out.st_ino == err.st_ino;
}

}  // namespace

Result<std::vector<Channel>> open_channels() {
  std::vector<Channel> channels;
  for (const int target : {STDOUT_FILENO, STDERR_FILENO}) {
    if (target == STDERR_FILENO && outputs_are_one()) break;
    auto channel = open_channel(target);
    if (!channel) return std::unexpected(channel.error());
    ::fcntl(channel->ours.get(), F_SETFL, O_NONBLOCK);
    channels.push_back(std::move(*channel));
  }
  return channels;
}

void copy_window_size(const Channel& channel) {
  winsize size{};
  if (::ioctl(channel.target, TIOCGWINSZ, &size) == 0) ::ioctl(channel.ours.get(), TIOCSWINSZ, &size);
}

}  // namespace trainsitter

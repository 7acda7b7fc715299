#pragma once

#include <span>

#include "base/files.hpp"
#include "host/sockets.hpp"

namespace trainsitter {

// A pipe or socket that a process has open.
struct OpenChannel {
  int descriptor = 0;
  std::uint64_t inode = 0;
  bool is_socket = false;
  bool reads = true;
  bool writes = true;
};

// With `only_sockets` it is several times quicker.
std::vector<OpenChannel> open_channels_of(int pid, bool only_sockets);

// Empty if the thread is running, or the kernel does not say.
std::string wait_channel_of(const Path& thread);
// FUSE and some network file systems let their callers sleep as if on anything else.
bool is_storage_wait(std::string_view wait_channel);

// A signal that the process handles would end its main thread's wait, and not merely interrupt it.
bool would_wake_early(int pid);

// Fills in what a thread waits for. The kernel names the kind of wait to anyone, and its descriptor or time limit only
// to those who may trace the process; without those, every channel that it could be is listed.
void read_wait(int pid, char state, std::span<const OpenChannel> open, const SocketTable& sockets,
               ThreadSnapshot& thread);

}  // namespace trainsitter

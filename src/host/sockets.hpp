#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>

#include "model/snapshot.hpp"

namespace trainsitter {

// The sockets of our network namespace, by inode, as `ss` would list them. It needs no privilege. /proc/PID/io misses
// what passes through send() and recv().
struct SocketTable {
  struct UnixSocket {
    std::uint64_t peer = 0;
    bool has_unread_output = false;
  };

  std::map<std::uint64_t, TcpConnection> tcp;
  std::map<std::uint64_t, UnixSocket> unix_streams;  // Those that are connected.
  std::set<std::uint64_t> udp;
};

// Nothing if the kernel will not list its TCP sockets.
std::optional<SocketTable> read_socket_table(bool only_tcp);

}  // namespace trainsitter

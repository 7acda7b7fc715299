#pragma once

#include <string>

#include "base/error.hpp"

// The server is a process of its own, so that no client can take the supervisor's time, memory or descriptors.
namespace trainsitter {

struct ListenAddress {
  std::string host = "127.0.0.1";
  int port = 0;  // 0 for any that is free.

  std::string text() const { return fmt::format(fmt::runtime(host.contains(':') ? "[{}]:{}" : "{}:{}"), host, port); }
};

// "9464", ":9464", "0.0.0.0:9464" or "[::1]:9464"
Result<ListenAddress> parse_listen_address(std::string_view text);

inline constexpr std::string_view metrics_server_argument = "--serve-metrics";
inline constexpr int metrics_page_fd = 3;  // What it serves, under a lock.
inline constexpr int metrics_link_fd = 4;  // It writes its port or why it has none, and exits when this is closed.

// For the page. Returns whether it was had.
bool set_page_lock(int fd, short kind, bool waits);

Result<int> serve_metrics(std::string_view address);

}  // namespace trainsitter

#include "notify/metrics/metrics_server.hpp"

#include <fcntl.h>
#include <httplib.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <csignal>
#include <mutex>
#include <thread>

#include "base/files.hpp"
#include "base/text.hpp"
#include "host/priority.hpp"
#include "host/process.hpp"

namespace trainsitter {
namespace {

std::string current_page() {
  static std::mutex mutex;
  const std::scoped_lock lock{mutex};
  set_page_lock(metrics_page_fd, F_RDLCK, true);
  std::string page = read_file(fmt::format("/proc/self/fd/{}", metrics_page_fd)).value_or("");
  set_page_lock(metrics_page_fd, F_UNLCK, false);
  return page;
}

// Past these it dies, and is started again.
void limit_self() {
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  const rlimit descriptors{1000, 1000};
  ::setrlimit(RLIMIT_NOFILE, &descriptors);
#ifndef __SANITIZE_THREAD__  // It needs far more of both.
  constexpr std::size_t stack_bytes = 512 << 10;
  pthread_attr_t small_stack;
  ::pthread_attr_init(&small_stack);
  ::pthread_attr_setstacksize(&small_stack, stack_bytes);
  ::pthread_setattr_default_np(&small_stack);
  const rlimit memory{256 << 20, 256 << 20};
  ::setrlimit(RLIMIT_DATA, &memory);
#endif
  work_in_the_background();
}

}  // namespace

Result<ListenAddress> parse_listen_address(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  const auto port = parse_integer<int>(text.substr(colon + 1));
  std::string_view host = colon == std::string_view::npos ? "" : text.substr(0, colon);
  const bool is_bracketed = host.starts_with('[') && host.ends_with(']');
  if (is_bracketed) host = host.substr(1, host.size() - 2);
  if (!port || *port < 0 || *port > 65535 || contains_any(host, {"/", " "}) || host.contains(':') != is_bracketed)
    return fail("'{}' is not a port or an address, such as 9464 or 0.0.0.0:9464", printable(text));
  return host.empty() ? ListenAddress{.port = *port} : ListenAddress{std::string{host}, *port};
}

bool set_page_lock(int fd, short kind, bool waits) {
  struct flock lock{.l_type = kind, .l_whence = SEEK_SET};
  return ::fcntl(fd, waits ? F_SETLKW : F_SETLK, &lock) == 0;
}

Result<int> serve_metrics(std::string_view address) {
  const auto wanted = parse_listen_address(address);
  if (!wanted || ::fcntl(metrics_link_fd, F_GETFD) < 0)
    return fail("{} is for --listen to use", metrics_server_argument);
  ::prctl(PR_SET_NAME, "trainsitter-web");
  limit_self();

  httplib::Server server;
  constexpr std::size_t threads = 128;
  server.new_task_queue = [] { return new httplib::ThreadPool(threads); };
  server.set_keep_alive_max_count(1)
      .set_keep_alive_timeout(1)
      .set_read_timeout(1)
      .set_write_timeout(5)
      .set_payload_max_length(0);
  // By default two runs could share a port, and answer by turns.
  server.set_socket_options([](int socket) {
    const int yes = 1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  server.Get("/(metrics)?", [](const httplib::Request&, httplib::Response& response) {
    response.set_content(current_page(), "text/plain; version=0.0.4; charset=utf-8");
  });

  errno = 0;
  const int port = wanted->port == 0 ? server.bind_to_any_port(wanted->host)
                                     : (server.bind_to_port(wanted->host, wanted->port) ? wanted->port : -1);
  const bool is_known = errno == EADDRINUSE || errno == EACCES;
  write_or_drop(metrics_link_fd, port > 0 ? std::to_string(port)
                                          : (is_known ? std::strerror(errno) : "it is no address of this machine"));
  if (port <= 0) return 1;
  std::thread{[] {
    char nothing = 0;
    while (::read(metrics_link_fd, &nothing, 1) > 0) continue;
    std::_Exit(0);
  }}.detach();
  return server.listen_after_bind() ? 0 : 1;
}

}  // namespace trainsitter

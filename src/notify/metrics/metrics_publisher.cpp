#include "notify/metrics/metrics_publisher.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/text.hpp"
#include "host/helper_process.hpp"

namespace trainsitter {

std::optional<std::string> MetricsPublisher::publish(std::string_view page, Time now) {
  // A page of many GPUs takes longer to make.
  next_ = now + Seconds{0.9 + static_cast<double>(page.size()) / 50'000};
  if (!page_) page_ = Fd{::memfd_create("trainsitter-metrics", MFD_CLOEXEC)};
  if (set_page_lock(page_.get(), F_WRLCK, false)) {
    if (::ftruncate(page_.get(), 0) == 0 && ::lseek(page_.get(), 0, SEEK_SET) == 0) write_or_drop(page_.get(), page);
    set_page_lock(page_.get(), F_UNLCK, false);
  }
  if (!server_ && now >= next_start_) {
    next_start_ = now + Seconds{10};
    start_server();
  }
  const auto news = server_ ? hear_server() : std::nullopt;
  return news && std::exchange(last_news_, *news) != *news ? news : std::nullopt;
}

void MetricsPublisher::start_server() {
  int ends[2];
  const auto nothing = open_file("/dev/null", O_RDWR);
  if (!nothing || ::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return;
  link_ = Fd{ends[0]};
  const Fd theirs{ends[1]};
  const auto spawned = spawn({.command = {"trainsitter", std::string{metrics_server_argument}, address_->text()},
                              .program = "/proc/self/exe",
                              .descriptors = {{STDIN_FILENO, nothing->get()},
                                              {STDOUT_FILENO, nothing->get()},
                                              {STDERR_FILENO, nothing->get()},
                                              {metrics_page_fd, page_.get()},
                                              {metrics_link_fd, theirs.get()}},
                              .ignored_signals = {SIGPIPE},
                              .own_session = true});
  if (spawned) server_ = *spawned;
}

std::optional<std::string> MetricsPublisher::hear_server() {
  std::string word(200, '\0');
  const ssize_t size = ::recv(link_.get(), word.data(), word.size(), MSG_DONTWAIT);
  if (size == 0) stop();
  if (size <= 0) return std::nullopt;
  word.resize(static_cast<std::size_t>(size));
  const auto port = parse_integer<int>(word);
  if (!port) return fmt::format("cannot serve metrics at {}: {}; trying again every 10 s", address_->text(), word);
  address_->port = *port;
  return fmt::format("serving metrics at http://{}/metrics", address_->text());
}

void MetricsPublisher::stop() {
  if (!server_) return;
  send_signal(*server_, SIGKILL);
  reap_within(std::exchange(server_, std::nullopt)->pid, Seconds{0.5});
}

}  // namespace trainsitter

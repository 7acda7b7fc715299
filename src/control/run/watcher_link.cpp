#include "control/run/watcher_link.hpp"

#include <sys/mman.h>
#include <sys/socket.h>

#include "host/helper_process.hpp"

namespace trainsitter {

Result<std::unique_ptr<WatcherLink>> WatcherLink::open(std::string brief, Holdings holdings, const Wakeup& on_backlog) {
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return fail_system("create", "a socket");
  constexpr int wanted_bytes = 1 << 20;
  ::setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &wanted_bytes, sizeof wanted_bytes);
  return std::make_unique<WatcherLink>(Fd{ends[0]}, Fd{ends[1]}, std::move(brief), holdings, on_backlog);
}

WatcherLink::WatcherLink(Fd ours, Fd theirs, std::string brief, Holdings holdings, const Wakeup& on_backlog)
    : ours_{std::move(ours)},
      theirs_{std::move(theirs)},
      brief_{std::move(brief)},
      holdings_{holdings},
      outbox_{ours_.get(), on_backlog} {}

Result<> WatcherLink::start_watcher(JobStart start, std::span<const Channel> channels) {
  const Time now = steady_now();
  if (starts_.size() == 16 && now - starts_.ago(15) < Seconds{5}) return fail("it keeps failing");
  start.earlier_watchers = started_++;
  // Reading the output again may be what killed the last one.
  start.rereads_output = starts_.size() < 2 || now - starts_.ago(1) > Seconds{60};
  starts_.push(now);

  // Not on the command line, where anyone could read the settings.
  const Fd brief{::memfd_create("trainsitter-brief", MFD_CLOEXEC)};
  if (!brief || !write_all(brief.get(), encode(start) + "\n" + brief_)) return fail_system("write", "its settings");
  Launch launch{.command = {"trainsitter", std::string{watcher_argument}},
                .program = "/proc/self/exe",
                .descriptors = {{watcher_link_fd, theirs_.get()},
                                {watcher_bell_fd, outbox_.bell_fd()},
                                {watcher_brief_fd, brief.get()},
                                {watcher_claim_fd, holdings_.claim >= 0 ? holdings_.claim : brief.get()},
                                {watcher_lease_fd, holdings_.lease >= 0 ? holdings_.lease : brief.get()},
                                {watcher_lifeline_fd, holdings_.lifeline >= 0 ? holdings_.lifeline : brief.get()}},
                .blocked_signals = all_signals(),
                .own_session = true};
  for (int stream = 0; const Channel& channel : channels)
    launch.descriptors[watcher_first_stream_fd + stream++] = channel.ours.get();
  const auto spawned = spawn(launch);
  if (!spawned) return std::unexpected(spawned.error());
  watcher_ = *spawned;
  return {};
}

void WatcherLink::dismiss(bool stays) {
  ours_.reset();
  if (watcher_ && !stays && !reap_within(watcher_->pid, Seconds{2})) send_signal(*watcher_, SIGKILL);
}

Result<WatcherBrief> read_brief() {
  const Fd fd{watcher_brief_fd};
  const auto text = read_file(fmt::format("/proc/self/fd/{}", fd.get()));
  if (!text || !text->starts_with("{\"front\"")) return fail("{} is for `trainsitter run` to use", watcher_argument);
  const std::size_t cut = text->find('\n');
  return WatcherBrief{decode_start(text->substr(0, cut)), text->substr(cut + 1)};
}

}  // namespace trainsitter

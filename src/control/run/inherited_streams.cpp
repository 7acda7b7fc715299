#include "control/run/inherited_streams.hpp"

#include <fcntl.h>

#include <algorithm>

#include "control/run/messages.hpp"

namespace trainsitter {

InheritedStreams InheritedStreams::of_watcher(int count) {
  std::vector<Fd> sources;
  for (int stream = 0; stream < count; ++stream) {
    sources.emplace_back(watcher_first_stream_fd + stream);
    ::fcntl(sources.back().get(), F_SETFD, FD_CLOEXEC);
  }
  return InheritedStreams{std::move(sources)};
}

void InheritedStreams::add_to(std::vector<pollfd>& watched) const {
  for (const Fd& source : sources_) watched.push_back({source.get(), POLLIN, 0});
}

bool InheritedStreams::relay(const Listener& on_bytes) {
  buffer_.resize(max_message_payload);
  bool any = false;
  for (std::size_t stream = 0; stream < sources_.size(); ++stream) {
    if (!sources_[stream]) continue;
    const auto bytes = read_some(sources_[stream].get(), buffer_);
    if (bytes && !bytes->empty()) {
      write_or_drop(stream == 0 ? STDOUT_FILENO : STDERR_FILENO, *bytes);
      on_bytes(stream, *bytes);
      any = true;
    } else if (bytes || bytes.error().number != EAGAIN) {
      sources_[stream].reset();
    }
  }
  return any;
}

void InheritedStreams::relay_to_the_end(const Listener& on_bytes) {
  while (std::ranges::any_of(sources_, [](const Fd& source) { return static_cast<bool>(source); })) {
    std::vector<pollfd> watched;
    add_to(watched);
    ::poll(watched.data(), watched.size(), -1);
    relay(on_bytes);
  }
}

void InheritedStreams::release_piped_outputs() {
  const Fd nothing = open_file("/dev/null", O_WRONLY).value_or(Fd{});
  for (const int output : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat status{};
    if (::fstat(output, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
      ::dup2(nothing.get(), output);
  }
}

}  // namespace trainsitter

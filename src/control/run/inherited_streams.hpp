#pragma once

#include <poll.h>

#include <functional>
#include <string>
#include <vector>

#include "base/fd.hpp"

namespace trainsitter {

// The job's output channels, which the watcher reads only once the front is gone.
class InheritedStreams {
 public:
  using Listener = std::function<void(std::size_t stream, std::string_view)>;

  explicit InheritedStreams(std::vector<Fd> sources) : sources_{std::move(sources)} {}
  static InheritedStreams of_watcher(int count);

  void add_to(std::vector<pollfd>& watched) const;
  // Copies what is waiting to our own outputs, and to `on_bytes`. Returns whether there was any.
  bool relay(const Listener& on_bytes);
  // Until every writer has closed them.
  void relay_to_the_end(const Listener& on_bytes);

  // Whoever reads our output through a pipe waits until every writer has closed it.
  static void release_piped_outputs();

 private:
  std::vector<Fd> sources_;
  std::string buffer_;
};

}  // namespace trainsitter

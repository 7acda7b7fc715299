#pragma once

#include <span>

#include "base/files.hpp"
#include "control/run/channels.hpp"
#include "host/process.hpp"

namespace trainsitter {

// A process that sleeps until both the front and the watcher are gone, and then passes on the job's output. With no
// reader, the job's next line would kill it. Make it before any thread.
class OutputKeeper {
 public:
  // The output is also appended to `log`, unless that is empty.
  OutputKeeper(std::span<const Channel> channels, const Path& log);
  OutputKeeper(const OutputKeeper&) = delete;
  OutputKeeper& operator=(const OutputKeeper&) = delete;
  ~OutputKeeper();

  // It sleeps for as long as anyone holds this.
  int lifeline() const { return lifeline_.get(); }

 private:
  Fd lifeline_;
  std::optional<ProcessId> id_;
};

}  // namespace trainsitter

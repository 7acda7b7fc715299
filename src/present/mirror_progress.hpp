#pragma once

#include "model/mirror_status.hpp"

namespace trainsitter {

// Words the wait for a mirror: as one line that is redrawn on a terminal, and else as a line now and then.
class MirrorProgress {
 public:
  explicit MirrorProgress(bool on_terminal) : on_terminal_{on_terminal} {}

  // What is to be printed now. With no status the wait is over.
  std::string next(const std::optional<MirrorStatus>& status, Time now);

 private:
  bool on_terminal_;
  std::optional<Time> drawn_;
};

}  // namespace trainsitter

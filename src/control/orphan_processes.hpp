#pragma once

#include <optional>

#include "model/resources.hpp"

namespace trainsitter {

// Tells a job that its launcher has put in the background from an idle daemon left behind.
class OrphanProcesses {
 public:
  // Time in which something left behind must show that it works.
  static constexpr Seconds grace{5};

  explicit OrphanProcesses(Time launcher_ended)
      : launcher_ended_{launcher_ended}, last_sign_{launcher_ended}, last_departure_{launcher_ended} {}

  struct Training {
    std::optional<Time> last_step;
    bool finished = false;
    Seconds interval{0};  // Between steps.
  };

  bool still_train(const TreeUsage& usage, const Training& training);

 private:
  Time launcher_ended_;
  Time last_sign_;
  Time last_departure_;
  std::optional<TreeUsage> before_;
  int processes_ = 0;
};

}  // namespace trainsitter

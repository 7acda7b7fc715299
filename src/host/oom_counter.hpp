#pragma once

#include <cstdint>
#include <optional>

#include "base/files.hpp"

namespace trainsitter {

// How many processes the kernel has killed for lack of memory.
struct OomKills {
  std::optional<std::uint64_t> in_cgroup;
  std::optional<std::uint64_t> on_machine;
};

OomKills count_oom_kills(pid_t pid, const Path& root = "/");

// Nothing if the counts cannot tell: a kill elsewhere on the machine may or may not have been in the job.
std::optional<bool> oom_killed_between(const OomKills& before, const OomKills& after);

// Counts from shortly before a job's last progress, so that a kill which the job outlived is not blamed.
class OomCounter {
 public:
  explicit OomCounter(Time now);

  void note_progress(std::optional<Time> last_progress, Time now);
  std::optional<bool> killed() const;

 private:
  OomKills older_;
  OomKills newer_;
  Time counted_;
};

}  // namespace trainsitter

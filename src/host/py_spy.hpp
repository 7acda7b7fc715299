#pragma once

#include <map>

#include "base/error.hpp"
#include "host/spawn.hpp"
#include "model/stack_samples.hpp"

namespace trainsitter {

// The one that was installed with us, or else the PATH's.
std::string py_spy_program();
bool is_python(pid_t pid);
// Where Yama lets only a process's ancestors read it, has the hook allow this process and its descendants.
void let_us_sample(Launch& launch);

struct CountedStack {
  std::vector<Frame> frames;  // Outermost first.
  std::int64_t count = 0;
};
// By a label such as "thread (12): MainThread".
using StacksByThread = std::map<std::string, std::vector<CountedStack>>;

// Reads what `py-spy record --format raw --threads` writes.
StacksByThread parse_collapsed_stacks(std::string_view text);

// One `py-spy record` in the background. It only reads the process's memory, and never stops it.
class PySpyRecorder {
 public:
  struct Options {
    std::int64_t seconds = 0;
    std::int64_t rate = 0;
    bool only_with_gil = false;
  };

  PySpyRecorder(pid_t target, const Options& options);
  PySpyRecorder(const PySpyRecorder&) = delete;
  PySpyRecorder& operator=(const PySpyRecorder&) = delete;
  ~PySpyRecorder();

  bool has_ended();
  // It writes what it has, and ends.
  void interrupt() const;
  // These two are for when it has ended. An error says what to do about it.
  Result<StacksByThread> stacks() const;
  Seconds cpu_time() const { return cpu_time_; }

 private:
  Fd samples_;
  Fd messages_;
  Result<ProcessId> process_;
  bool has_ended_ = false;
  Seconds cpu_time_{0};
};

}  // namespace trainsitter

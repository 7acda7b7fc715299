#pragma once

#include <csignal>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"
#include "host/process.hpp"

namespace trainsitter {

// Nothing unsets.
using VariableChanges = std::map<std::string, std::optional<std::string>>;

struct Launch {
  std::vector<std::string> command;
  std::optional<std::string> program;  // If it is not the command's first word.
  VariableChanges environment;
  std::map<int, int> descriptors;           // The child's number, and ours to put there.
  std::optional<sigset_t> blocked_signals;  // None, unless given.
  std::vector<int> ignored_signals;
  bool own_session = false;
  bool dies_with_us = false;  // With the thread that starts it.
};

// Safe to call from a process with threads. The error's number is that of the failed exec.
Result<ProcessId> spawn(const Launch& launch);

// Replaces this program with the command, or returns why it could not.
Error become(std::vector<std::string> command);

// What every start of a training job is told. `checkpoint` is empty if there is none.
void add_job_variables(Launch& launch, const std::string& checkpoint);

sigset_t all_signals();
// In the calling thread.
void block_all_signals();

// These two are for a fork that runs no other program.
void close_descriptors_except(std::initializer_list<int> kept);
void take_another_name(const std::string& name);

struct Pipe {
  Fd read_end;
  Fd write_end;
};

Result<Pipe> make_pipe();

}  // namespace trainsitter

#include "control/run/job_signals.hpp"

#include <map>
#include <thread>

namespace trainsitter {
namespace {

// Those that our own writes raise are taken only so that they do not end us.
bool is_ours(int signal) { return signal == SIGCHLD || signal == SIGPIPE || signal == SIGXFSZ; }

std::vector<int> signals_to_take() {
  std::vector<int> signals{SIGCHLD, SIGPIPE,  SIGXFSZ, SIGINT,  SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2,  SIGALRM,
                           SIGXCPU, SIGWINCH, SIGTSTP, SIGCONT, SIGURG,  SIGPWR,  SIGIO,   SIGVTALRM};
  // Under nohup it must not reach even a launcher that installs a handler of its own.
  if (!is_ignored(SIGHUP)) signals.push_back(SIGHUP);
  for (int signal = SIGRTMIN; signal <= SIGRTMAX; ++signal) signals.push_back(signal);
  return signals;
}

// Of those that do not stay as they are: the C library takes one over with our first thread.
std::vector<int> ignored_signals_that_change() {
  constexpr int of_threads = 33;
  std::vector<int> signals{SIGCHLD, of_threads};
  std::erase_if(signals, std::not_fn(is_ignored));
  return signals;
}

}  // namespace

JobSignals::JobSignals() : ignored_before_{ignored_signals_that_change()}, queue_{signals_to_take()} {
  std::signal(SIGCHLD, SIG_DFL);
}

std::vector<JobSignals::Received> JobSignals::take() {
  std::map<int, bool> from_kernel;
  const auto take_waiting = [&] {
    while (const auto signal = queue_.take()) {
      if (!is_ours(signal->number)) from_kernel[signal->number] |= signal->from_kernel;
    }
  };
  take_waiting();
  if (from_kernel.empty()) return {};
  // `timeout` signals us and then the group, and Slurm one process after another.
  std::this_thread::sleep_for(std::chrono::milliseconds{25});
  take_waiting();

  std::vector<Received> received;
  received.reserve(from_kernel.size());
  for (const auto& [number, by_kernel] : from_kernel) {
    received.push_back({number, witness_.also_got(number).value_or(by_kernel && number != SIGHUP), is_ignored(number)});
  }
  return received;
}

void JobSignals::restore_for(Launch& launch) const {
  launch.blocked_signals = queue_.blocked_before();
  launch.ignored_signals = ignored_before_;
}

void JobSignals::pass_on(const Received& signal, const ProcessId& process) {
  // The job may have asked for its window's size before we had changed it.
  const bool has_it = signal.reached_group && ::getpgid(process.pid) == ::getpgrp() && signal.number != SIGWINCH;
  if (!has_it) send_signal(process, signal.number);
}

void JobSignals::suspend_self() {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGTSTP);
  std::raise(SIGTSTP);
  ::pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
  ::pthread_sigmask(SIG_BLOCK, &set, nullptr);
}

}  // namespace trainsitter

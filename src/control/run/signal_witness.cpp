#include "control/run/signal_witness.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <csignal>
#include <cstring>

#include "host/helper_process.hpp"
#include "host/spawn.hpp"

namespace trainsitter {
namespace {

[[noreturn]] void bear_witness(int socket) {
  block_all_signals();
  const sigset_t all = all_signals();
  // `pkill trainsitter` must miss the witness, or the signal would look as if the job had got it.
  take_another_name("signal-witness");
  close_descriptors_except({socket});
  for (char question = 0; TEMP_FAILURE_RETRY(::recv(socket, &question, 1, 0)) > 0;) {
    std::uint64_t got = 0;
    const timespec at_once{};
    for (int signal; (signal = ::sigtimedwait(&all, nullptr, &at_once)) > 0;) got |= std::uint64_t{1} << (signal - 1);
    ::send(socket, &got, sizeof got, MSG_NOSIGNAL);
  }
  ::_exit(0);
}

}  // namespace

SignalWitness::SignalWitness() {
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return;
  socket_ = Fd{ends[0]};
  const Fd theirs{ends[1]};
  const pid_t pid = ::fork();
  if (pid == 0) {
    socket_.reset();
    bear_witness(theirs.get());
  }
  if (const auto status = process_status(pid)) id_ = status->id;
}

SignalWitness::~SignalWitness() {
  if (id_) end_helper(*id_);
}

std::optional<bool> SignalWitness::also_got(int signal) {
  constexpr int patience_ms = 2000;
  pollfd answer{socket_.get(), POLLIN, 0};
  if (::send(socket_.get(), "?", 1, MSG_NOSIGNAL | MSG_DONTWAIT) != 1 || ::poll(&answer, 1, patience_ms) != 1)
    return std::nullopt;
  const Time now = steady_now();
  bool answered = false;
  for (std::uint64_t got = 0; ::recv(socket_.get(), &got, sizeof got, MSG_DONTWAIT) == sizeof got; answered = true) {
    for (int number = 1; number <= 64; ++number) {
      if ((got >> (number - 1) & 1) != 0) seen_[number] = now;
    }
  }
  // Two signals in quick succession may have reached the witness as one.
  constexpr Seconds remembered{0.1};
  return answered ? std::optional{seen_.contains(signal) && now - seen_[signal] < remembered} : std::nullopt;
}

}  // namespace trainsitter

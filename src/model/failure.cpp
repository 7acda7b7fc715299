#include "model/failure.hpp"

#include <fmt/ranges.h>

#include <csignal>

namespace trainsitter {

std::string_view cause_label(const Failure& failure) {
  return failure.cause == Cause::preempted && failure.message.contains("SIGHUP") ? "closed terminal"
                                                                                 : name_of(failure.cause);
}

std::string origin_of(const Failure& failure) {
  if (constexpr std::size_t most_listed = 8; failure.ranks.size() > 1) {
    return failure.ranks.size() > most_listed ? fmt::format("{} ranks", failure.ranks.size())
                                              : fmt::format("ranks {}", fmt::join(failure.ranks, ", "));
  }
  if (!failure.rank) return failure.node.value_or("");
  return fmt::format("rank {}{}", *failure.rank, failure.node ? " on " + *failure.node : "");
}

std::string signal_name(int number) {
  // sigabbrev_np() is newer than the C library of many clusters.
  constexpr std::pair<int, const char*> names[] = {
      {SIGHUP, "SIGHUP"},   {SIGINT, "SIGINT"},   {SIGQUIT, "SIGQUIT"}, {SIGILL, "SIGILL"},   {SIGTRAP, "SIGTRAP"},
      {SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},   {SIGKILL, "SIGKILL"}, {SIGUSR1, "SIGUSR1"},
      {SIGSEGV, "SIGSEGV"}, {SIGUSR2, "SIGUSR2"}, {SIGPIPE, "SIGPIPE"}, {SIGALRM, "SIGALRM"}, {SIGTERM, "SIGTERM"},
      {SIGXCPU, "SIGXCPU"}, {SIGXFSZ, "SIGXFSZ"}};
  for (const auto& [known, name] : names) {
    if (known == number) return name;
  }
  return "signal " + std::to_string(number);
}

}  // namespace trainsitter

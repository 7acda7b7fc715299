#include "control/run/output_keeper.hpp"

#include <fcntl.h>

#include "control/run/inherited_streams.hpp"
#include "host/helper_process.hpp"
#include "host/spawn.hpp"
#include "store/append_file.hpp"

namespace trainsitter {
namespace {

[[noreturn]] void keep_output(std::span<const Channel> channels, int lifeline, const Path& log) {
  block_all_signals();
  ::setsid();
  // `pkill trainsitter` must miss it.
  take_another_name("output-keeper");
  close_descriptors_except(
      {STDOUT_FILENO, STDERR_FILENO, lifeline, channels.front().ours.get(), channels.back().ours.get()});
  for (char nothing = 0; ::read(lifeline, &nothing, 1) > 0;) continue;

  std::vector<Fd> sources;
  for (const Channel& channel : channels) sources.emplace_back(channel.ours.get());
  AppendFile record{log};
  InheritedStreams{std::move(sources)}.relay_to_the_end([&](std::size_t /*stream*/, std::string_view bytes) {
    if (!log.empty()) std::ignore = record.append(bytes);
  });
  ::_exit(0);
}

}  // namespace

OutputKeeper::OutputKeeper(std::span<const Channel> channels, const Path& log) {
  auto pipe = make_pipe();
  if (!pipe) return;
  const pid_t pid = ::fork();
  if (pid == 0) keep_output(channels, pipe->read_end.get(), log);
  lifeline_ = std::move(pipe->write_end);
  if (const auto status = process_status(pid)) id_ = status->id;
}

OutputKeeper::~OutputKeeper() {
  if (id_) end_helper(*id_);
}

}  // namespace trainsitter

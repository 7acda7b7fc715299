#include <thread>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/run_lookup.hpp"
#include "logs/terminal_text.hpp"
#include "query/stored_run.hpp"
#include "store/run_folder.hpp"

namespace trainsitter {
namespace {

// Plays a run's output from some byte on.
class OutputPlayer {
 public:
  OutputPlayer(Path file, std::uint64_t from) : file_{std::move(file)}, read_{from} {}

  // Returns whether there was more.
  bool play(const std::function<void(std::string_view)>& on_lines, bool is_raw = false) {
    const std::uint64_t before = read_;
    const auto take = [&](std::string_view bytes) {
      read_ += bytes.size();
      if (is_raw) return on_lines(bytes);
      screen.feed(bytes);
      on_lines(screen.take_settled());
    };
    std::ignore = read_in_pieces(file_, take, before);
    return read_ > before;
  }

  TerminalText screen;

 private:
  Path file_;
  std::uint64_t read_;
};

std::string_view last_lines_in(std::string_view text, std::size_t count) {
  std::size_t begin = text.size();
  for (; count > 0 && begin > 0; --count) begin = text.substr(0, begin - 1).rfind('\n') + 1;
  return text.substr(begin);
}

// A bar may take megabytes to leave one line, so the file is played from ever further back.
OutputPlayer play_tail(const Path& file, std::size_t count, std::string& text) {
  const auto status = file_status(file);
  const auto size = static_cast<std::uint64_t>(status ? status->st_size : 0);
  for (std::uint64_t window = 1 << 16; true; window *= 8) {
    OutputPlayer player{file, size - std::min(size, window)};
    text.clear();
    player.play([&](std::string_view lines) { text += lines; });
    if (window >= size || std::cmp_greater(std::ranges::count(text, '\n'), count)) return player;
  }
}

}  // namespace

CommandResult logs_command(const Invocation& invocation) {
  const Settings& settings = invocation.settings;
  const auto folder = find_run(invocation.arguments, settings);
  if (!folder) return std::unexpected(folder.error());
  const Path file = *folder / output_file;
  const auto is_running = [&] { return state_of_run(*folder).value_or(RunState::running) == RunState::running; };
  bool follows = settings.follow && read_run_record(*folder) && is_running();
  // On a terminal, bars go on moving.
  const bool is_raw = follows && ::isatty(STDOUT_FILENO) == 1;

  std::string text;
  OutputPlayer player = settings.lines ? play_tail(file, *settings.lines, text) : OutputPlayer{file, 0};
  if (!settings.lines) player.play(print);
  TerminalText& screen = player.screen;
  text += is_raw ? screen.take_up_to_cursor() : (follows ? screen.take_settled(true) : screen.take_all());
  print(settings.lines ? last_lines_in(text, *settings.lines) : text);
  while (follows) {
    // Asked first, so that its last lines are read after it.
    follows = is_running();
    const bool had_more = player.play(print, is_raw);
    print(follows ? screen.take_settled(true) : screen.take_all());
    if (follows && !had_more) std::this_thread::sleep_for(std::chrono::milliseconds{200});
  }
  return 0;
}

}  // namespace trainsitter

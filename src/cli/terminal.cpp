#include "cli/terminal.hpp"

#include <langinfo.h>
#include <poll.h>

#include <clocale>
#include <cwchar>

#include "host/process.hpp"

// Last, and without its macros, which take names such as `erase`.
#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <curses.h>

#include "host/environment.hpp"

namespace trainsitter {
namespace {

constexpr int ending_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

bool has_unicode() { return std::string_view{::nl_langinfo(CODESET)} == "UTF-8"; }

bool start_curses_as(const std::string& terminal) { return ::newterm(terminal.c_str(), stdout, stdin) != nullptr; }

void set_up_colours() {
  if (!own_variable("NO_COLOR").value_or("").empty() || !::has_colors() || ::start_color() == ERR) return;
  ::use_default_colors();
  for (const auto& [ink, colour] : {std::pair{Ink::ok, COLOR_GREEN},
                                    {Ink::warning, COLOR_YELLOW},
                                    {Ink::critical, COLOR_RED},
                                    {Ink::curve, COLOR_CYAN},
                                    {Ink::restart, COLOR_MAGENTA}})
    ::init_pair(static_cast<short>(ink), static_cast<short>(colour), -1);
}

void take_ink(Ink ink) {
  constexpr attr_t attributes[] = {A_NORMAL, A_BOLD, A_DIM, A_BOLD, A_BOLD, A_BOLD, A_NORMAL, A_BOLD, A_REVERSE};
  const bool is_coloured = COLOR_PAIRS > 0 && ink >= Ink::ok && ink <= Ink::restart;
  ::wattr_set(stdscr, attributes[static_cast<std::size_t>(ink)], static_cast<short>(is_coloured ? ink : Ink::plain),
              nullptr);
}

// Only characters that show, so that no text can drive the terminal.
std::wstring fitted(std::string_view text, int width) {
  std::wstring glyphs;
  for (std::mbstate_t state{}; !text.empty();) {
    std::size_t length = 1;
    while (length < text.size() && (text[length] & 0xc0) == 0x80) ++length;
    const std::string character{text.substr(0, length)};
    text.remove_prefix(length);
    wchar_t glyph = L'?';
    if (length > 1 && !has_unicode()) {
      if (character == "°") continue;
      glyph = character == "µ" ? L'u' : (character == "×" ? L'x' : L'?');
    } else if (std::mbrtowc(&glyph, character.data(), length, &state) != length || ::wcwidth(glyph) < 0) {
      state = {};
      glyph = L'?';
    }
    width -= ::wcwidth(glyph);
    if (width < 0) break;
    glyphs += glyph;
  }
  return glyphs;
}

void restore_and_die(int signal) {
  ::endwin();  // NOLINT(bugprone-signal-handler): the process is lost anyway, and the terminal need not be.
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

Key key_for(int code) {
  constexpr int escape = 27;
  switch (code) {
    case ERR:
      return Key::none;
    case 'q':
    case 'Q':
      return Key::quit;
    case '?':
    case 'h':
      return Key::help;
    case 'l':
      return Key::log_scale;
    case 'n':
    case ' ':
    case KEY_NPAGE:
      return Key::next_page;
    case 'p':
    case KEY_PPAGE:
      return Key::previous_page;
    case 'b':
    case escape:
    case KEY_LEFT:
      return Key::back;
    case 'k':
    case KEY_UP:
      return Key::up;
    case 'j':
    case KEY_DOWN:
      return Key::down;
    case '\n':
    case KEY_ENTER:
    case KEY_RIGHT:
      return Key::open;
    default:
      return code == KEY_RESIZE ? Key::resized : Key::other;
  }
}

}  // namespace

Result<std::unique_ptr<Terminal>> Terminal::open() {
  if (::isatty(STDOUT_FILENO) != 1 || ::isatty(STDIN_FILENO) != 1 || own_variable("TERM") == "dumb")
    return fail("top needs a terminal; `watch` and `check` print plain text");
  std::setlocale(LC_CTYPE, "");
  // An exported LINES or COLUMNS would otherwise keep the view from following the window.
  ::unsetenv("LINES");
  ::unsetenv("COLUMNS");
  // A server often lacks the description of a new terminal, nearly all of which pass for an xterm.
  if (!start_curses_as(own_variable("TERM").value_or("unknown")) && !start_curses_as("xterm"))
    return fail("there is no description of this terminal; install ncurses' terminfo files");
  return std::make_unique<Terminal>();
}

Terminal::Terminal() : signals_{ending_signals} {
  for (const int signal : {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGUSR1, SIGUSR2, SIGALRM})
    std::signal(signal, restore_and_die);
  ::cbreak();
  ::noecho();
  ::keypad(stdscr, true);
  ::nodelay(stdscr, true);
  ::set_escdelay(50);
  ::curs_set(0);
  set_up_colours();
}

Terminal::~Terminal() { ::endwin(); }

Screen Terminal::blank() { return {.rows = LINES, .columns = COLS, .has_unicode = has_unicode()}; }

void Terminal::show(const Screen& screen) {
  ::werase(stdscr);
  for (const Stroke& stroke : screen.strokes) {
    if (::wmove(stdscr, stroke.row, stroke.column) == ERR) continue;
    take_ink(stroke.ink);
    ::waddwstr(stdscr, fitted(stroke.text, std::min(stroke.width, COLS - stroke.column)).c_str());
  }
  ::wrefresh(stdscr);
}

Key Terminal::wait_for_key(Time until) {
  if (const Key waiting = key_for(::wgetch(stdscr)); waiting != Key::none) return waiting;
  pollfd watched[] = {{STDIN_FILENO, POLLIN, 0}, {signals_.fd(), POLLIN, 0}};
  ::poll(watched, std::size(watched), milliseconds_until(until));
  if (signals_.take() || (watched[0].revents & (POLLHUP | POLLERR | POLLNVAL)) != 0) return Key::quit;
  return key_for(::wgetch(stdscr));
}

}  // namespace trainsitter

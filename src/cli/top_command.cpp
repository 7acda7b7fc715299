#include "cli/commands.hpp"
#include "cli/progress_meter.hpp"
#include "cli/run_lookup.hpp"
#include "cli/terminal.hpp"
#include "query/compared_runs.hpp"
#include "store/run_folder.hpp"

namespace trainsitter {
namespace {

// Shows one screen until a key ends it, and returns that key. `update` is called each second, or less often if it is
// slow, so that we stay well under a hundredth of a core.
Key show_until(Terminal& terminal, const std::function<void()>& update, const std::function<void(Screen&)>& draw,
               const std::function<bool(Key)>& ends) {
  bool shows_help = false;
  for (Time next_update; true;) {
    const Time began = steady_now();
    const bool is_due = began >= next_update;
    if (is_due) update();
    Screen screen = Terminal::blank();
    shows_help ? draw_help(screen) : draw(screen);
    Terminal::show(screen);
    if (is_due) next_update = began + std::clamp(200 * (steady_now() - began), Seconds{1}, Seconds{5});
    const Key key = terminal.wait_for_key(next_update);
    if (key == Key::none || key == Key::resized) continue;
    if (key == Key::quit || (!shows_help && ends(key))) return key;
    shows_help = !shows_help && key == Key::help;
  }
}

using Viewers = std::vector<std::unique_ptr<Viewer>>;

Key show_runs(Terminal& terminal, const Viewers& viewers, bool can_go_back) {
  std::vector<RunView> runs;
  RunTable table;
  ViewChoice choice{.can_go_back = can_go_back};
  const auto look = [&] {
    runs.clear();
    for (const auto& viewer : viewers) runs.push_back(viewer->view(choice.page > 0 || viewers.size() > 1));
    table = compare_views(runs);
  };
  const auto update = [&] {
    for (const auto& viewer : viewers) std::ignore = viewer->read([](std::size_t) { return true; });
    look();
  };
  const auto draw = [&](Screen& screen) {
    // A run alone has its overview before its series.
    const std::size_t overviews = runs.size() == 1 ? 1 : 0;
    if (choice.page < overviews) {
      RunView alone = runs[0];
      alone.drawn.clear();
      return draw_run(screen, alone, choice);
    }
    ViewChoice of_series = choice;
    of_series.page -= overviews;
    choice.page = std::min(choice.page, draw_series(screen, runs, table, of_series) + overviews - 1);
  };
  return show_until(terminal, update, draw, [&](Key key) {
    choice.wants_log_scale = choice.wants_log_scale != (key == Key::log_scale);
    if (key == Key::previous_page && choice.page > 0) --choice.page;
    if (key == Key::next_page && ++choice.page == 1) look();
    return can_go_back && key == Key::back;
  });
}

CommandResult choose_among_runs(const Path& parent, const Invocation& invocation) {
  std::vector<RunLine> lines = run_lines_in(parent);
  if (lines.empty()) return fail("there is no run in {}; name a run or a log", parent.native());
  const auto terminal = Terminal::open();
  if (!terminal) return std::unexpected(terminal.error());
  std::size_t chosen = 0;
  const auto update = [&] {
    std::vector<RunLine> fresh = run_lines_in(parent);
    if (!fresh.empty()) lines = std::move(fresh);
    std::ranges::stable_sort(lines, std::greater{}, &RunLine::started);
    chosen = std::min(chosen, lines.size() - 1);
  };
  const auto opens = [&](Key key) {
    if (key == Key::up && chosen > 0) --chosen;
    if (key == Key::down && chosen + 1 < lines.size()) ++chosen;
    return key == Key::open;
  };
  while (show_until(
             **terminal, update, [&](Screen& screen) { draw_run_list(screen, lines, chosen); }, opens) != Key::quit) {
    auto viewer = open_viewer(lines[chosen].run.folder, invocation, true, [](std::size_t) { return true; });
    if (!viewer) return std::unexpected(viewer.error());
    Viewers viewers;
    viewers.push_back(std::move(*viewer));
    if (show_runs(**terminal, viewers, true) == Key::quit) break;
  }
  return 0;
}

}  // namespace

CommandResult top_command(const Invocation& invocation) {
  const Path path = invocation.arguments.empty() ? invocation.settings.runs_folder() : Path{invocation.arguments[0]};
  const std::vector<std::string>& paths = invocation.arguments;
  if (paths.empty() || (paths.size() == 1 && !is_run_folder(path) && run_folders_in(path).size() > 1))
    return choose_among_runs(path, invocation);
  if (contains(paths, "-")) return fail("top takes its keys from stdin, so it cannot read a log from there");
  if (constexpr std::size_t most = 8; paths.size() > most) return fail("top can overlay at most {} runs", most);
  Viewers viewers;
  for (const std::string& one : paths) {
    auto viewer = open_viewer(one, invocation, true, ProgressMeter{"reading", 0}.observer());
    if (!viewer) return std::unexpected(viewer.error());
    viewers.push_back(std::move(*viewer));
  }
  const auto terminal = Terminal::open();
  if (!terminal) return std::unexpected(terminal.error());
  show_runs(**terminal, viewers, false);
  return 0;
}

}  // namespace trainsitter

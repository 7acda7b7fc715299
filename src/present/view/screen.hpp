#pragma once

#include <string>
#include <vector>

#include "model/run_table.hpp"
#include "model/run_view.hpp"

// What `top` shows, apart from any terminal.
namespace trainsitter {

enum class Ink : std::uint8_t { plain, bold, dim, ok, warning, critical, curve, restart, chosen };

struct Stroke {
  int row;
  int column;
  int width;  // Beyond which it is cut off.
  std::string text;
  Ink ink = Ink::plain;
};

struct Area {
  int row = 0;
  int column = 0;
  int rows = 0;
  int columns = 0;
};

// Later strokes cover earlier ones.
struct Screen {
  int rows = 0;
  int columns = 0;
  bool has_unicode = false;
  std::vector<Stroke> strokes;

  void put(int row, int column, std::string text, Ink ink = Ink::plain) {
    strokes.push_back({row, column, columns - column, std::move(text), ink});
  }
};

Ink ink_of(Severity severity);

// What the keys have chosen.
struct ViewChoice {
  std::size_t page = 0;
  bool wants_log_scale = false;
  bool can_go_back = false;
};

void draw_run(Screen& screen, const RunView& run, const ViewChoice& choice);
// A page of the runs' series, overlaid under their table. Returns how many pages there are.
std::size_t draw_series(Screen& screen, std::span<const RunView> runs, const RunTable& table, const ViewChoice& choice);
void draw_keys(Screen& screen, const ViewChoice& choice, std::string_view note);
void draw_run_list(Screen& screen, std::span<const RunLine> lines, std::size_t chosen);
void draw_help(Screen& screen);

}  // namespace trainsitter

#include "present/view/text_chart.hpp"

#include <cmath>
#include <ranges>

#include "base/error.hpp"
#include "base/text.hpp"

namespace trainsitter {
namespace {

// Each cell has 2 by 4 dots.
class Dots {
 public:
  Dots(int rows, int columns) : rows_{rows}, columns_{columns}, cells_(static_cast<std::size_t>(rows * columns)) {}

  // Places run from 0 to 1, from the bottom left.
  void join(std::pair<double, double> from, std::pair<double, double> to) {
    const auto dot_of = [&](std::pair<double, double> place) {
      return std::pair{place.first * (2 * columns_ - 1), (1 - place.second) * (4 * rows_ - 1)};
    };
    const auto [x0, y0] = dot_of(from);
    const auto [x1, y1] = dot_of(to);
    const int count = 1 + static_cast<int>(std::max(std::abs(x1 - x0), std::abs(y1 - y0)));
    for (int at = 0; at <= count; ++at) {
      const auto x = static_cast<int>(std::lround(std::lerp(x0, x1, 1.0 * at / count)));
      const auto y = static_cast<int>(std::lround(std::lerp(y0, y1, 1.0 * at / count)));
      constexpr unsigned bits[4][2] = {{0x01, 0x08}, {0x02, 0x10}, {0x04, 0x20}, {0x40, 0x80}};
      cells_[place_of(y / 4, x / 2)] |= bits[y % 4][x % 2];
    }
  }

  unsigned cell(int row, int column) const { return cells_[place_of(row, column)]; }

 private:
  std::size_t place_of(int row, int column) const {
    return static_cast<std::size_t>(row * columns_) + static_cast<std::size_t>(column);
  }

  int rows_;
  int columns_;
  std::vector<unsigned> cells_;
};

void draw_line(Screen& screen, const Area& plot, const Line& line, const Scale& values, const Scale& steps) {
  Dots dots{plot.rows, plot.columns};
  std::pair<double, double> last;
  bool is_drawing = false;
  for (const Point& point : line.points) {
    if (!point.index || !std::isfinite(point.value) || (values.is_log() && point.value <= 0)) {
      is_drawing = false;
      continue;
    }
    const std::pair place{steps.place(static_cast<double>(*point.index)), values.place(point.value)};
    dots.join(std::exchange(is_drawing, true) ? last : place, place);
    last = place;
  }
  for (int row = 0; row < plot.rows; ++row) {
    for (int column = 0; column < plot.columns; ++column) {
      const unsigned cell = dots.cell(row, column);
      if (cell == 0) continue;
      std::string glyph;
      append_utf8(glyph, screen.has_unicode ? 0x2800 + cell : static_cast<char32_t>(glyph_of_line(line.colour)));
      screen.put(plot.row + row, plot.column + column, std::move(glyph), ink_of_line(line.colour));
    }
  }
}

}  // namespace

Ink ink_of_line(std::size_t colour) {
  constexpr Ink inks[] = {Ink::curve,    Ink::warning, Ink::ok,    Ink::restart,
                          Ink::critical, Ink::bold,    Ink::plain, Ink::dim};
  return inks[colour % std::size(inks)];
}

char glyph_of_line(std::size_t colour) {
  constexpr std::string_view glyphs = "*o+x#@%~";
  return glyphs[colour % glyphs.size()];
}

void draw_chart(Screen& screen, const Area& area, const Chart& chart, const Scale& values, const Scale& steps,
                std::span<const Mark> marks) {
  constexpr int label_width = 8;
  const Area plot{area.row + 1, area.column + label_width, area.rows - 1, area.columns - label_width - 1};
  if (plot.rows < 1 || plot.columns < 2) return;
  std::string heading = chart.title;
  if (!chart.compares) heading += " " + short_number(chart.lines[0].points.back().value);
  if (!chart.compares && chart.lines.size() > 1)
    heading += ", validation " + short_number(chart.lines[1].points.back().value);
  if (values.is_log()) heading += " (log)";
  screen.strokes.push_back({area.row, area.column, area.columns - 1, heading, Ink::bold});
  for (const auto& [row, place] : {std::pair{plot.row + plot.rows - 1, 0.0}, {plot.row, 1.0}})
    screen.strokes.push_back({row, area.column, label_width,
                              fmt::format("{:>7.{}g}", values.value_at(place),
                                          std::abs(std::log10(std::abs(values.value_at(place)))) < 2 ? 3 : 2),
                              Ink::dim});
  const auto column_of = [&](const Mark& mark) {
    return plot.column + static_cast<int>(steps.place(static_cast<double>(*mark.index)) * (plot.columns - 0.5));
  };
  const auto ink_for = [](const Mark& mark) { return mark.severity ? ink_of(*mark.severity) : Ink::restart; };
  for (const Mark& mark : marks) {
    for (int row = 0; mark.index && row < plot.rows; ++row)
      screen.put(plot.row + row, column_of(mark), screen.has_unicode ? "┊" : ":", ink_for(mark));
  }
  // The best is drawn last, on top.
  for (const Line& line : chart.lines | std::views::reverse) draw_line(screen, plot, line, values, steps);
  for (const Mark& mark : marks) {
    if (mark.index) screen.put(plot.row, column_of(mark), mark.severity ? "!" : "R", ink_for(mark));
  }
}

}  // namespace trainsitter

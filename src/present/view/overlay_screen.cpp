#include "base/secrets.hpp"
#include "present/run_table_report.hpp"
#include "present/view/text_chart.hpp"

namespace trainsitter {
namespace {

constexpr std::size_t charts_on_a_page = 4;

Scale steps_of(const Chart& chart) {
  std::optional<std::int64_t> low;
  std::optional<std::int64_t> high;
  for (const Line& line : chart.lines) {
    for (const Point& point : line.points) {
      if (point.index) low = std::min(low.value_or(*point.index), *point.index);
      high = std::max(high, point.index);
    }
  }
  return {static_cast<double>(low.value_or(0)), static_cast<double>(high.value_or(1)), false};
}

// Returns the rows that it took.
int draw_table(Screen& screen, const RunTable& table) {
  const std::string text =
      run_table_text(table, Style{}, static_cast<std::size_t>(std::max(1, (screen.columns - 60) / 12)));
  const std::vector<std::string_view> lines = split(text, '\n');
  const std::size_t shown = std::min({table.rows.size(), std::size_t{8}, static_cast<std::size_t>(screen.rows / 3)});
  screen.put(0, 2, std::string{lines[0]}, Ink::dim);
  for (std::size_t at = 0; at < shown; ++at) {
    const int row = static_cast<int>(at) + 1;
    screen.put(row, 0, screen.has_unicode ? "■" : std::string{glyph_of_line(at)}, ink_of_line(at));
    screen.put(row, 2, mask_secrets(lines[at + 1]));
  }
  return static_cast<int>(shown) + 1;
}

}  // namespace

std::size_t draw_series(Screen& screen, std::span<const RunView> runs, const RunTable& table,
                        const ViewChoice& choice) {
  std::vector<Chart> charts = charts_of(runs);
  std::erase_if(charts, [](const Chart& chart) { return chart.is_of_machine; });
  const std::size_t pages = std::max<std::size_t>(1, (charts.size() + charts_on_a_page - 1) / charts_on_a_page);
  const std::size_t page = std::min(choice.page, pages - 1);
  const std::size_t count = std::min(charts_on_a_page, charts.size() - page * charts_on_a_page);
  const int top = draw_table(screen, table) + 1;
  const int across = count > 1 ? 2 : 1;
  const int rows = (screen.rows - 1 - top) / (count > 2 ? 2 : 1);
  for (int at = 0; std::cmp_less(at, count); ++at) {
    const Chart& chart = charts[page * charts_on_a_page + static_cast<std::size_t>(at)];
    const Area area{top + at / across * rows, at % across * (screen.columns / across), rows, screen.columns / across};
    draw_chart(screen, area, chart, Scale::fitting(chart, choice.wants_log_scale), steps_of(chart), {});
  }
  draw_keys(screen, choice, fmt::format("   page {} of {}", page + 1, pages));
  return pages;
}

}  // namespace trainsitter

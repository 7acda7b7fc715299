#pragma once

#include "present/view/charts.hpp"
#include "present/view/screen.hpp"

namespace trainsitter {

Ink ink_of_line(std::size_t colour);
// For a terminal without Unicode.
char glyph_of_line(std::size_t colour);

// In Braille dots, or without Unicode in stars. `steps` is the axis that the charts share.
void draw_chart(Screen& screen, const Area& area, const Chart& chart, const Scale& values, const Scale& steps,
                std::span<const Mark> marks);

}  // namespace trainsitter

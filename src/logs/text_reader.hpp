#pragma once

#include <optional>

#include "logs/delimited_table.hpp"
#include "logs/line_splitter.hpp"
#include "logs/pattern_reader.hpp"
#include "logs/rank_label.hpp"
#include "logs/shape_reader.hpp"

namespace trainsitter {

// Reads one stream of UTF-8 text: console output, JSON lines, tables, or any mix of them.
class TextReader {
 public:
  explicit TextReader(Interpreter& interpreter);

  void feed(std::string_view bytes);
  // For a live job that has paused: looks at a bar that is still on its line.
  // A file can end within a number, which output that comes straight from the job does not.
  void settle(bool writes_are_whole = false);
  void finish();

  // A record that came out of a JSON document.
  void take_record(std::string_view record) {
    shapes_.take(record, std::nullopt);
    shapes_.close_block();
  }
  bool is_table() const { return table_.has_header(); }

 private:
  void take_lines_of_known_form(std::string_view& bytes);
  void take_line(std::string_view line);

  Interpreter& interpreter_;
  LineSplitter splitter_;
  LeadingNumber leading_number_;
  std::string unlabelled_;
  DelimitedTable table_;
  ShapeReader shapes_;
  std::optional<PatternReader> pattern_;
};

}  // namespace trainsitter

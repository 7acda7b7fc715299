#pragma once

#include <string>
#include <vector>

#include "logs/block_assembler.hpp"
#include "logs/line_template.hpp"

namespace trainsitter {

// Reads free-form lines of names and values. Each distinct skeleton is analysed once and remembered as a shape, along
// with the shape that followed it, so that most lines cost one comparison with the line expected.
class ShapeReader {
 public:
  explicit ShapeReader(Interpreter& interpreter) : interpreter_{interpreter}, blocks_{interpreter} {}

  void take(std::string_view line, std::optional<int> rank);

  // Whether it is like the line that came next last time, and so has no label to take off.
  bool is_expected(std::string_view line) {
    Shape* const next = last_ != nullptr ? last_->next : nullptr;
    return next != nullptr && !next->may_open_with_label && next->example.read(line, lexed_.values);
  }
  // The same for a line that opens `bytes` and differs only in its digits. Zero if there is none.
  std::size_t length_of_expected_line(std::string_view bytes) {
    Shape* const next = last_ != nullptr ? last_->next : nullptr;
    return next == nullptr || next->may_open_with_label ? 0 : next->example.read_first_line(bytes, lexed_.values);
  }
  void take_expected(std::string_view line) {
    static constexpr std::optional<int> no_rank;
    take_shape(*last_->next, line, no_rank);
  }

  // Give out a block of lines that may be whole, or is.
  void settle() { blocks_.settle(); }
  void close_block() { blocks_.close(); }

  // A bar or a status line has no line end until it is next drawn. Taking it twice does no harm.
  void take_unfinished(std::string_view line, std::optional<int> rank, bool is_status_line);

 private:
  struct Shape {
    std::vector<Layout> layouts;
    std::optional<std::vector<std::string>> header;
    std::optional<BlockLine> block_line;
    bool may_open_with_label = false;
    bool holds_lists = false;
    bool is_text = true;
    LineTemplate example;
    Shape* next = nullptr;
  };

  Shape& shape_of(std::string_view line);
  Shape analyse(std::string_view skeleton);
  void take_shape(Shape& shape, std::string_view line, std::optional<int> rank);
  void take_lists(std::string_view line, std::optional<int> rank);
  void make_room();
  void forget_shapes();

  Interpreter& interpreter_;
  BlockAssembler blocks_;
  std::uint32_t block_lines_ = 0;
  std::vector<std::string> listed_rows_;  // Of the last line with lists.
  StringMap<Shape> shapes_;
  std::size_t shape_bytes_ = 0;
  std::size_t room_ = std::size_t{3} << 20;
  std::vector<std::uint16_t> forgotten_;  // A part of the hash of each skeleton, at the place that the rest gives.
  Shape* last_ = nullptr;
  std::vector<std::string> header_;
  LexedLine lexed_;
};

}  // namespace trainsitter

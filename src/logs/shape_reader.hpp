#pragma once

#include <string>
#include <vector>

#include "logs/block_assembler.hpp"
#include "logs/skeleton.hpp"

namespace trainsitter {

// Reads free-form lines of names and values. Each distinct skeleton is analysed once and remembered as a shape, along
// with the shape that followed it, so that most lines cost one comparison with the line expected.
class ShapeReader {
 public:
  explicit ShapeReader(Interpreter& interpreter) : interpreter_{interpreter}, blocks_{interpreter} {}

  void take(std::string_view line, std::optional<int> rank);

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
    bool holds_lists = false;
    bool is_text = true;
    LineTemplate example;
    Shape* next = nullptr;
  };

  Shape& shape_of(std::string_view line);
  Shape analyse(std::string_view skeleton);
  void take_shape(Shape& shape, std::string_view line, std::optional<int> rank);
  void take_lists(std::string_view line, std::optional<int> rank);
  void forget_shapes();

  Interpreter& interpreter_;
  BlockAssembler blocks_;
  std::uint32_t block_lines_ = 0;
  std::vector<std::string> listed_rows_;  // Of the last line with lists.
  StringMap<Shape> shapes_;
  std::size_t shape_bytes_ = 0;
  Shape* last_ = nullptr;
  std::vector<std::string> header_;
  LexedLine lexed_;
};

}  // namespace trainsitter

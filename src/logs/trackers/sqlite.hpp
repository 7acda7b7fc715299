#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace trainsitter {

// A read-only connection to an SQLite database. The library is loaded on first use, since few runs need it.
class Sqlite {
 public:
  static constexpr std::string_view magic = "SQLite format 3";

  struct Cell {
    std::string text;
    double number = 0;
  };
  using Row = std::vector<Cell>;

  static Result<Sqlite> open(const Path& file);

  // A reader keeps the job from committing, so the rows are copied out at once. Ask for few.
  Result<std::vector<Row>> query(const char* sql, const std::vector<std::string>& arguments = {}) const;

 private:
  std::shared_ptr<void> connection_;
};

}  // namespace trainsitter

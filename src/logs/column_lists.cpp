#include "logs/column_lists.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include "base/text.hpp"
#include "logs/vocabulary.hpp"

namespace trainsitter {

std::vector<std::string> rows_of_columns(std::string_view text) {
  static const RE2 named_list{R"(([A-Za-z][\w/@.-]{0,60}(?: [A-Za-z]\w{0,30}){0,2})['"]? ?[:=] ?\[([^\[\]'"]+)\])",
                              RE2::Latin1};
  std::vector<std::string> rows;
  bool has_loss = false;
  re2::StringPiece rest{text.data(), text.size()};
  for (std::string name, list; RE2::FindAndConsume(&rest, named_list, &name, &list);) {
    has_loss |= meaning_of(name).role == Role::loss;
    const auto cells = split(list, ',');
    rows.resize(std::max(rows.size(), cells.size()));
    for (std::size_t row = 0; row < cells.size(); ++row) rows[row] += fmt::format("\"{}\":{}, ", name, cells[row]);
  }
  return has_loss ? rows : std::vector<std::string>{};
}

}  // namespace trainsitter

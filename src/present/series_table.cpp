#include "present/series_table.hpp"

#include <cmath>

#include "base/secrets.hpp"
#include "model/json.hpp"

namespace trainsitter {
namespace {

std::string column_for(const std::string& name, std::string_view axis) {
  return mask_secrets(name) + (is_one_of(name, {axis, "time"}) ? "_value" : "");
}

template <typename Format>
void write_rows(const Rows& rows, std::string text, const Output& out, Format format) {
  rows([&](std::int64_t index, double time, std::span<const std::optional<double>> values) {
    format(text, index, time, values);
    if (text.size() > 1 << 16) out(std::exchange(text, {}));
  });
  out(text);
}

}  // namespace

// A spreadsheet would run a cell that begins like a formula, and one set to semicolons would begin a cell at each.
std::string csv_cell(std::string_view name) {
  std::string cell;
  bool may_begin_a_cell = true;
  for (const char c : name) {
    if (may_begin_a_cell && std::string_view{"=+-@"}.contains(c)) cell += '\'';
    may_begin_a_cell = c == ';' || (may_begin_a_cell && (is_space(c) || c == '"'));
    cell.append(c == '"' ? 2 : 1, c);
  }
  return contains_any(name, {",", "\"", ";"}) ? '"' + cell + '"' : cell;
}

void write_csv(std::span<const std::string> names, const Rows& rows, std::string_view axis, const Output& out) {
  std::string heading = fmt::format("{},time", axis);
  for (const std::string& name : names) heading += "," + csv_cell(column_for(name, axis));
  write_rows(rows, heading + "\n", out, [](std::string& text, std::int64_t index, double time, auto values) {
    text += std::isnan(time) ? fmt::format("{},", index) : fmt::format("{},{:.3f}", index, time);
    for (const std::optional<double>& value : values)
      text += !value ? "," : (std::isnan(*value) ? ",nan" : fmt::format(",{}", *value));
    text += '\n';
  });
}

void write_json_lines(std::span<const std::string> names, const Rows& rows, std::string_view axis, const Output& out) {
  std::vector<std::string> keys;
  keys.reserve(names.size());
  for (const std::string& name : names) keys.push_back(to_text(column_for(name, axis)));
  write_rows(rows, "", out, [&](std::string& text, std::int64_t index, double time, auto values) {
    text += fmt::format(R"({{"{}":{},"time":{})", axis, index, std::isnan(time) ? "null" : fmt::format("{:.3f}", time));
    for (std::size_t at = 0; at < values.size(); ++at) {
      if (values[at])
        text +=
            fmt::format(",{}:{}", keys[at],
                        std::isfinite(*values[at]) ? fmt::format("{}", *values[at]) : to_text(json_of(*values[at])));
    }
    text += "}\n";
  });
}

}  // namespace trainsitter

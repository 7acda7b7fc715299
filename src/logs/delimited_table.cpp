#include "logs/delimited_table.hpp"

#include "logs/skeleton.hpp"
#include "logs/vocabulary.hpp"

namespace trainsitter {
namespace {

std::string_view unquoted(std::string_view cell) {
  cell = trim(cell);
  if (cell.starts_with("=\"")) cell.remove_prefix(1);  // A spreadsheet's way to keep a number as text.
  if (cell.size() >= 2 && cell.front() == '"' && cell.back() == '"') cell = trim(cell.substr(1, cell.size() - 2));
  if (cell.starts_with('\'')) cell.remove_prefix(1);
  return cell;
}

void split_cells(std::string_view line, char separator, std::vector<std::string_view>& cells) {
  cells.clear();
  bool quoted = false;
  std::size_t begin = 0;
  for (std::size_t at = 0; at < line.size() && cells.size() < max_values_per_line; ++at) {
    quoted ^= line[at] == '"';
    if (line[at] != separator || quoted) continue;
    cells.push_back(unquoted(line.substr(begin, at - begin)));
    begin = at + 1;
  }
  cells.push_back(unquoted(line.substr(begin)));
}

bool is_name(std::string_view cell) {
  constexpr std::size_t most_words = 6;
  const auto words = split_at_spaces(cell);
  const auto is_value = [](std::string_view word) {
    return is_digit(word[0]) || word[0] == '{' || word.ends_with(':');
  };
  const bool is_unnamed_index = cell.starts_with("Unnamed: ");
  return is_unnamed_index || (words.size() <= most_words && !cell.contains('=') && !cell.contains('"') &&
                              std::ranges::none_of(words, is_value));
}

// As "loss nan" does, and "found_inf" does not.
bool ends_in_non_finite(std::string_view lower) {
  if (lower.size() < 4 || !(lower.ends_with("nan") || lower.ends_with("inf"))) return false;
  const char before = lower[lower.size() - 4];
  return !is_letter(before) && before != '_' && before != '/';
}

}  // namespace

// Runs on every line of every log, so it gives up at the first sign of something else.
bool DelimitedTable::may_be_header(std::string_view line) {
  bool separated = false;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char c = line[at];
    if (c == '{' || c == '=' || c == '|') return false;
    if (is_digit(c) && (at == 0 || line[at - 1] == '[' || line[at - 1] == ' ') && !line.contains("Unnamed"))
      return false;
    separated |= c == ',' || c == ';' || c == '\t';
  }
  return separated;
}

bool DelimitedTable::take_header(std::string_view line) {
  const auto count = [&](char c) { return std::ranges::count(line, c); };
  const char separator = std::ranges::max({'\t', ';', ','}, {}, count);
  if (line.starts_with('#')) line.remove_prefix(1);
  split_cells(line, separator, cells_);
  if (cells_.size() < 2 || !std::ranges::all_of(cells_, is_name)) return false;

  std::vector<Column> columns;
  bool recognised = false;
  for (const std::string_view name : cells_) {
    const Meaning meaning = meaning_of(name);
    const std::string lower = lowercase(name);
    const bool counts =
        meaning.role == Role::step || meaning.role == Role::step_or_total || meaning.role == Role::total_steps;
    columns.push_back({.counts = counts,
                       .holds_loss = meaning.role == Role::loss && !meaning.validation,
                       .names_rows = names_a_metric(lower) || names_a_phase(lower)});
    // "step:7,loss:0.5" and "Loss is nan, stopping" have commas too.
    const auto is_filler = [](std::string_view word) { return cue_of(word) == Cue::filler; };
    if (std::ranges::any_of(split_at_spaces(lower), is_filler) || name.contains(':') ||
        (name.contains('.') && is_digit(name.back())) || ends_in_non_finite(lower))
      continue;
    const auto& wanted = interpreter_.options().loss;
    recognised |= (meaning.role == Role::loss && split_at_spaces(name).size() <= 3) || meaning.role == Role::epoch ||
                  (meaning.role == Role::step && meaning.fit > 1) || (wanted && words_of(*wanted) == words_of(name));
  }
  if (!recognised) return false;
  if (!std::ranges::equal(cells_, names_)) layouts_.clear();
  names_.assign(cells_.begin(), cells_.end());
  columns_ = std::move(columns);
  separator_ = separator;
  return true;
}

ScannedValue DelimitedTable::read_cell(std::string_view cell, std::size_t column) {
  const auto whole = [](std::string_view text) {
    const ScannedValue scanned = scan_value(text.data(), text.data() + text.size());
    const std::string_view rest{scanned.end, text.data() + text.size()};
    return rest.empty() || rest == "%" || rest == "." ? scanned : ScannedValue{.kind = ValueKind::none};
  };
  const bool counts = columns_[column].counts;
  if (!cell.contains(',') && !(counts && decimal_commas_)) {
    if (const ScannedValue scanned = whole(cell); scanned.kind != ValueKind::none) return scanned;
  }

  if (cell.starts_with("tensor(")) cell = cell.substr(7, cell.find_first_of(",)") - 7);
  const std::size_t comma = cell.rfind(',');
  const std::size_t point = cell.rfind('.');
  const bool has_comma = comma != std::string_view::npos;
  const bool three_follow = has_comma && cell.size() - comma == 4 && !cell.starts_with("0,");
  // Where commas separate cells, "1,234" is a thousand and more; elsewhere it is that only in a counter.
  const bool groups = (point != std::string_view::npos && point > comma) ||
                      (three_follow && (counts || (separator_ == ',' && !decimal_commas_)));
  const bool decimal_comma = has_comma && !groups;
  decimal_commas_ |= decimal_comma && !three_follow;
  const bool points_group = decimal_comma || (counts && decimal_commas_ && cell.size() - point == 4);

  number_.clear();
  if (cell.starts_with("−")) number_ += '-';
  for (const char c : cell) {
    const bool dropped = !is_ascii(c) || c == ' ' || c == '\'' || (c == ',' && groups) || (c == '.' && points_group);
    if (!dropped) number_ += c == ',' ? '.' : c;
  }
  const ScannedValue scanned = whole(number_);
  const bool has_words = std::ranges::count_if(cell, [](char c) { return !is_ascii(c); }) > 9;
  return scanned.kind > ValueKind::real || has_words ? ScannedValue{.kind = ValueKind::none} : scanned;
}

bool DelimitedTable::take_row(std::string_view line) {
  split_cells(line, separator_, cells_);
  while (cells_.size() > names_.size() && cells_.back().empty()) cells_.pop_back();
  if (cells_.size() > names_.size() || cells_.size() < 2) return false;

  values_.assign(cells_.size(), 0);
  key_.clear();
  std::size_t numbers = 0;
  for (std::size_t column = 0; column < cells_.size(); ++column) {
    const ScannedValue scanned = cells_[column].empty() ? ScannedValue{} : read_cell(cells_[column], column);
    values_[column] = scanned.value;
    key_ += static_cast<char>(scanned.kind);
    numbers += scanned.kind == ValueKind::integer || scanned.kind == ValueKind::real ? 1 : 0;
  }
  // A row of totals under the table is no reading.
  const bool is_footer = is_one_of(lowercase(cells_[0]), {"total", "sum", "mean", "average"});
  if (numbers == 0 || is_footer) return false;
  for (std::size_t column = 0; column < cells_.size(); ++column) {
    if (columns_[column].holds_loss && key_[column] == static_cast<char>(ValueKind::none) && !cells_[column].empty()) {
      interpreter_.remark("Cells of \"" + printable(names_[column]) + "\" that hold no number were skipped.");
    }
    if (columns_[column].names_rows) key_.append(cells_[column].substr(0, SeriesTable::max_name_length)) += '\n';
  }
  interpreter_.take(layouts_.find(key_, [&] { return outline(); }), values_);
  return true;
}

RecordOutline DelimitedTable::outline() const {
  RecordOutline outline{.keyed = true};
  // TensorBoard's download has "Wall time,Step,Value" and does not say what the value is.
  const bool is_download = names_ == std::vector<std::string>{"Wall time", "Step", "Value"};
  std::string metric = is_download && !interpreter_.options().loss ? "objective" : "";
  for (std::size_t column = 0; column < cells_.size(); ++column) {
    if (!columns_[column].names_rows) continue;
    if (names_a_metric(lowercase(names_[column]))) metric = cells_[column];
    outline.validation |= cue_of(lowercase(cells_[column])) == Cue::validation;
  }
  for (std::size_t column = 0; column < cells_.size(); ++column) {
    auto kind = static_cast<ValueKind>(key_[column]);
    if (kind == ValueKind::none || names_[column].starts_with("Unnamed: ")) continue;
    if (columns_[column].counts && kind == ValueKind::real) kind = ValueKind::integer;
    const bool holds_metric = !metric.empty() && lowercase(names_[column]) == "value";
    outline.fields.push_back(
        {.name = holds_metric ? metric : names_[column], .slot = static_cast<Slot>(column), .kind = kind});
  }
  return outline;
}

}  // namespace trainsitter

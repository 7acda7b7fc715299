#include "logs/aligned_table.hpp"

#include "logs/vocabulary.hpp"

namespace trainsitter {
namespace {

// Takes "0.55", "8/15", "8.38G" or "12%" off the front. A missing cell, such as "None" or "-", has no slot.
std::optional<OutlineField> take_cell(std::span<const Token>& tokens) {
  while (!tokens.empty() && tokens[0].is_mark("|")) tokens = tokens.subspan(1);
  if (tokens.empty()) return std::nullopt;
  OutlineField cell{.slot = tokens[0].slot, .kind = tokens[0].kind};
  if (!tokens[0].is_value() && !is_one_of(tokens[0].text, {"-", "None", "N/A", "n/a", "all"})) return std::nullopt;
  std::size_t length = 1;
  if (tokens.size() > 2 && tokens[1].is_mark("/") && tokens[2].is_number()) {
    cell.total = tokens[2].slot;
    length = 3;
  } else if (tokens.size() > 1 && tokens[1].is_glued() && (tokens[1].is_word() || tokens[1].is_mark("%"))) {
    cell.unit = lowercase(tokens[1].text);
    length = 2;
  }
  tokens = tokens.subspan(length);
  return cell;
}

// What is left once a logger's "2026-01-01 12:00:00 - INFO -" is taken off.
std::span<const Token> after_logger_prefix(std::span<const Token> tokens) {
  const auto ends_prefix = [](const Token& token) {
    return token.kind >= ValueKind::clock || is_one_of(token.text, {"INFO", "DEBUG"});
  };
  const std::span<const Token> head = tokens.first(std::min<std::size_t>(tokens.size(), 12));
  if (head.empty() || !(ends_prefix(head[0]) || head[0].is_mark("["))) return tokens;
  std::size_t length = 0;
  for (std::size_t at = 0; at < head.size() && !head[at].is_number(); ++at) {
    if (ends_prefix(head[at])) length = at + 1;
  }
  while (length > 0 && length < tokens.size() && tokens[length].is_mark("]-:")) ++length;
  return tokens.subspan(length);
}

std::optional<std::vector<OutlineField>> row_under(std::span<const Token>& rest, std::span<const std::string> header) {
  std::span<const Token> tokens = after_logger_prefix(rest);
  std::vector<OutlineField> fields;
  for (const std::string& name : header) {
    auto cell = take_cell(tokens);
    if (!cell) return std::nullopt;
    cell->name = name;
    if (cell->slot != no_slot) fields.push_back(*cell);
  }
  if (fields.empty() || (!tokens.empty() && !tokens[0].is_mark("|:*"))) return std::nullopt;
  rest = tokens;
  return fields;
}

}  // namespace

std::optional<std::vector<std::string>> aligned_header(std::span<const Token> tokens) {
  tokens = after_logger_prefix(tokens);
  // Ultralytics heads its scores with the label of the evaluation's bar.
  const bool heads_scores = !tokens.empty() && tokens[0].text == "Class";
  if (heads_scores)
    tokens = {tokens.begin(), std::ranges::find_if(tokens, [](const Token& t) { return t.is_mark(":"); })};
  if (std::ranges::any_of(tokens, [](const Token& t) { return t.is_value() || t.is_mark(":=,{'\""); })) return {};
  const bool ruled = std::ranges::any_of(tokens, [](const Token& token) { return token.is_mark("|"); });
  const bool padded = std::ranges::count(tokens, Token::Spacing::gap, &Token::spacing) > 1;

  std::vector<std::string> names;
  bool starts_column = true;
  for (const Token& token : tokens) {
    if (token.is_mark("|#")) {
      // Between other names, as spaCy has it, this sign heads the steps.
      if (token.is_mark("#") && padded && !names.empty() && (&token)[-1].is_word() && &token != &tokens.back() &&
          (&token)[1].spacing == Token::Spacing::gap)
        names.emplace_back("step");
      starts_column = true;
      continue;
    }
    starts_column |= !ruled && (padded ? token.spacing == Token::Spacing::gap : !token.is_glued());
    if (starts_column) names.emplace_back();
    names.back() += (starts_column || token.is_glued() ? "" : " ") + std::string{token.text};
    starts_column = false;
  }
  if (heads_scores && names.size() > 1 && names.back().contains("mAP")) {
    for (std::string& name : names) name = "val/" + name.substr(0, name.find(')'));
    return names;
  }
  const auto has = [&](Role role) {
    return std::ranges::any_of(names, [&](const std::string& name) { return meaning_of(name).role == role; });
  };
  // With single spaces it could as well be a sentence, so it must begin with a counter.
  const auto begins_with_counter = [&] {
    const Role role = meaning_of(names[0]).role;
    return role == Role::step || role == Role::epoch;
  };
  if (names.size() < 2 || !has(Role::loss) || !(ruled || padded || begins_with_counter())) return std::nullopt;
  return names;
}

std::optional<std::vector<OutlineField>> aligned_row(std::span<const Token>& rest,
                                                     std::span<const std::string> header) {
  if (header.empty()) return std::nullopt;
  if (auto whole = row_under(rest, header)) return whole;
  // Between evaluations their cells may be blank.
  std::vector<std::string> of_training;
  std::ranges::copy_if(header, std::back_inserter(of_training),
                       [](const auto& name) { return !meaning_of(name).validation; });
  return of_training.size() >= 3 && of_training.size() < header.size() ? row_under(rest, of_training) : std::nullopt;
}

std::optional<std::vector<OutlineField>> unnamed_row(std::span<const Token>& rest) {
  const auto* const open = std::ranges::find_if(rest, [](const Token& t) { return t.kind == ValueKind::real; }).base();
  if (open == rest.data() || open == rest.data() + rest.size() || !open[-1].is_mark("[") || !rest.back().is_mark("]"))
    return std::nullopt;
  const std::span<const Token> list{open, &rest.back()};
  constexpr std::size_t fewest_losses = 3;
  const std::size_t cells = (list.size() + 1) / 2;
  const bool is_named = open - 1 != rest.data() && open[-2].text != "INFO" && !open[-2].is_value();
  if (cells < fewest_losses + 2 || is_named) return std::nullopt;
  std::vector<OutlineField> fields;
  for (const Token* token = rest.data(); token != open; ++token) {
    if (token->kind >= ValueKind::clock) fields.push_back({.slot = token->slot, .kind = token->kind});
  }
  for (std::size_t cell = 0; cell < cells; ++cell) {
    const Token& token = list[2 * cell];
    const bool is_step = cell == cells - 2;
    if (token.kind != (is_step ? ValueKind::integer : ValueKind::real)) return std::nullopt;
    const std::string name = cell + 2 < cells ? "gan loss " + std::to_string(cell + 1) : "lr";
    fields.push_back({.name = is_step ? "global_step" : name, .slot = token.slot, .kind = token.kind});
  }
  rest = {};
  return fields;
}

}  // namespace trainsitter

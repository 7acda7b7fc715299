#include "logs/number_suffix.hpp"

#include <fmt/format.h>

#include "logs/vocabulary.hpp"

namespace trainsitter {
namespace {

// Whether the word at that distance is itself the name of a value.
bool names_a_value(const TokenCursor& tokens, std::size_t distance, bool on_bar) {
  const Token& next = tokens.ahead(distance + 1);
  return next.is_mark(":=") || (next.is_number() && !on_bar);
}

// "20/500", "20 of 500", and "20/?" with no total.
void take_total(TokenCursor& tokens, OutlineField& field) {
  const auto take_suffix = [&] { return lowercase(tokens.advance().text); };
  const auto has_suffix = [&] {
    return tokens.ahead(1).is_glued() && scale_of_suffix(lowercase(tokens.ahead(1).text)) > 1;
  };
  if (has_suffix() && tokens.ahead(2).is_mark("/") && tokens.ahead(3).is_number()) field.unit = take_suffix();
  const bool says_of = tokens.ahead(1).is_word() && tokens.ahead(1).text == "of";
  if (!tokens.ahead(1).is_mark("/") && !says_of) return;
  if (tokens.ahead(2).is_number()) {
    field.total = tokens.ahead(2).slot;
    tokens.advance(2);
    if (has_suffix()) field.total_unit = take_suffix();
  } else if (field.name.empty() && (tokens.ahead(2).is_mark("?") || tokens.ahead(2).text == "Unknown")) {
    field.name = "batch";
    tokens.advance(2);
  }
}

// Darknet's "0.5 avg, 0.001 rate" does not say of what it is the average.
bool take_unnamed_average(TokenCursor& tokens, OutlineField& field) {
  if (!field.name.empty() || tokens.ahead(1).text != "avg" || !tokens.ahead(2).is_mark(",") ||
      tokens.ahead(4).text != "rate")
    return false;
  field.name = "avg loss";
  tokens.advance();
  return true;
}

// "300th iteration", "300 training steps" and "0.5 avg loss,"
bool take_two_words_after(TokenCursor& tokens, OutlineField& field, bool on_bar) {
  if (!field.name.empty() || field.total != no_slot || !tokens.ahead(1).is_word() || !tokens.ahead(2).is_word() ||
      names_a_value(tokens, 2, on_bar))
    return false;
  const std::string first = lowercase(tokens.ahead(1).text);
  const Role role = meaning_of(tokens.ahead(2).text).role;
  const bool is_ordinal = tokens.ahead(1).is_glued() && is_one_of(first, {"st", "nd", "rd", "th"});
  if (field.kind == ValueKind::integer && is_counter(role) && (is_ordinal || cue_of(first) == Cue::training)) {
    field.name = tokens.ahead(2).text;
  } else if (field.kind == ValueKind::real && role == Role::loss && is_qualifier(first) && !tokens.ahead(3).is_word()) {
    field.name = fmt::format("{} {}", tokens.ahead(1).text, tokens.ahead(2).text);
  } else {
    return false;
  }
  tokens.advance(2);
  return true;
}

// "第1轮第300批": the sign for an ordinal stands before each number, and what is counted after it.
bool take_counted_after_ordinal(TokenCursor& tokens, OutlineField& field, std::string_view& left_over) {
  constexpr std::string_view ordinal = "第";
  std::string_view counted = tokens.ahead(1).text;
  const bool another_follows = counted.ends_with(ordinal);
  if (another_follows) counted.remove_suffix(ordinal.size());
  if (!field.name.ends_with(ordinal) || !is_counter(meaning_of(counted).role)) return false;
  field.name = counted;
  if (another_follows) left_over = ordinal;
  tokens.advance();
  return true;
}

// A word after a value is its unit, or else its name: "3584 ms", "100 steps", "36.4it/s".
void take_word_after(TokenCursor& tokens, OutlineField& field, bool on_bar) {
  const Token& next = tokens.ahead(1);
  if (next.is_mark("%")) {
    field.unit = "%";
    tokens.advance();
  }
  if (!next.is_word() || (on_bar && next.is_glued() && next.text == "Epoch")) return;
  const std::string word = lowercase(next.text);
  // In "2epoch:train:1-100batch: loss=0.5" the colons only separate.
  const bool is_counted = field.name.empty() && is_counter(meaning_of(word).role) && tokens.ahead(3).is_word();
  const bool begins_a_name = next.is_glued()
                                 ? (tokens.ahead(2).is_mark(":=") && !is_counted) ||
                                       (names_a_value(tokens, 1, on_bar) && !is_unit(word) && is_ascii(word[0]))
                                 : names_a_value(tokens, 1, on_bar) ||
                                       (tokens.ahead(2).is_word() && meaning_of(word).role != Role::step_or_total);
  if (begins_a_name) return;
  const bool counts = !field.assigned && is_counter(meaning_of(word).role) && !is_unit(word) &&
                      meaning_of(field.name).role == Role::none;
  if (counts || (field.name.empty() && field.total == no_slot && cue_of(word) == Cue::none)) {
    field.name = next.text;
  } else if (!next.is_glued() && !is_unit(word)) {
    return;
  }
  field.unit = word;
  tokens.advance();
}

}  // namespace

std::string_view take_number_suffix(TokenCursor& tokens, OutlineField& field, bool on_bar) {
  std::string_view left_over;
  const bool follows_equals = tokens.previous().is_mark("=");
  // Of "101-200batch" the end counts.
  if (tokens.ahead(1).is_mark("-") && tokens.ahead(2).kind == ValueKind::integer && tokens.ahead(3).is_glued() &&
      tokens.ahead(3).text == "batch") {
    field = {.name = "batch", .slot = tokens.ahead(2).slot, .kind = ValueKind::integer};
    tokens.advance(3);
    return left_over;
  }
  take_total(tokens, field);
  // In "(* 2 = 0.5 loss)" the word after a result is only its unit.
  const bool is_result = field.name.empty() && follows_equals && tokens.ahead(2).is_mark(")");
  if (is_result || take_unnamed_average(tokens, field)) return left_over;
  if (!take_two_words_after(tokens, field, on_bar) && !take_counted_after_ordinal(tokens, field, left_over))
    take_word_after(tokens, field, on_bar);
  return left_over;
}

}  // namespace trainsitter

#include "logs/line_grammar.hpp"

#include "logs/aligned_table.hpp"
#include "logs/number_suffix.hpp"
#include "logs/vocabulary.hpp"

namespace trainsitter {
namespace {

constexpr std::size_t max_name_words = 5;
constexpr std::size_t max_group_depth = 32;

// Walks a line once. Words gather in a phrase until a value takes the last of them as its name; the words that no
// value takes say what kind of line it is.
class LineGrammar {
 public:
  explicit LineGrammar(std::span<const Token> tokens) : tokens_{tokens} {}

  LineOutline run(std::vector<OutlineField> row) && {
    record_.keyed = !row.empty();
    has_only_counters_ = row.empty();
    record_.fields = std::move(row);
    for (; !tokens_.at_end(); tokens_.advance()) {
      const Token& token = ahead(0);
      if (is_stray_heading(token)) break;
      if (token.is_word()) take_word(token);
      if (token.is_value()) take_value(token);
      if (token.type == Token::Type::mark) take_mark(token);
      if (token.type == Token::Type::bar) begin_bar();
    }
    end_record();
    return std::move(line_);
  }

 private:
  struct Group {
    std::string name;
    bool validation_outside;
  };

  const Token& ahead(std::size_t distance) const { return tokens_.ahead(distance); }

  // Keras 2 prints "Epoch 1/10" onto its bar as it begins to validate, whatever the epoch.
  bool is_stray_heading(const Token& token) const {
    return record_.bar && token.text == "Epoch" && token.is_glued() && tokens_.previous().is_number();
  }

  void take_word(const Token& token) {
    const std::string word = lowercase(token.text);
    if (!record_.bar) label_.push_back(word);
    if (token.text == "INFO") end_prefix();
    if (ahead(1).is_mark("(:") && is_number_wrapper(word) && (skip_tensor_description() || ahead(1).is_mark("(")))
      return;
    if (!phrase_.empty() && is_one_of(word, {"is", "was", "of"}) && ahead(1).is_number()) return;
    if (assigned_) {
      if (take_text_value(token, word)) return;
    } else if (token.spacing == Token::Spacing::gap) {
      drop_phrase();
    }
    phrase_.emplace_back(token.text);
  }

  // A logger's host, module and line, before its level.
  void end_prefix() {
    if (constexpr std::size_t most = 8; record_.fields.size() > most) return;
    for (OutlineField& field : record_.fields)
      field.in_prefix |= meaning_of(field.name).role == Role::none && field.kind != ValueKind::real;
  }

  // "<tf.Tensor: shape=(), dtype=float32, numpy=0.5>" and "Tensor(shape=[1], place=Place(gpu:0), [0.5])"
  bool skip_tensor_description() {
    constexpr std::size_t longest = 40;
    if (ahead(2).text != "shape") return false;
    for (std::size_t distance = 3; distance < longest; ++distance) {
      if (ahead(distance).kind != ValueKind::real) continue;
      tokens_.advance(distance - 1);
      return true;
    }
    return false;
  }

  // "key: word". Returns whether the word is used up; otherwise it begins a phrase, as in "INFO: loss 0.5".
  bool take_text_value(const Token& token, const std::string& word) {
    const std::string key = lowercase(phrase_.back());
    const bool quoted = ahead(1).is_mark("'\"");
    if (names_a_metric(key)) metric_name_ = token.text;
    if (names_a_phase(key) && cue_of(word) == Cue::validation) record_.validation = true;
    if (is_one_of(word, {"null", "none"})) record_.nulls.push_back(group_path() + phrase_.back());
    if (is_one_of(word, {"true", "false"})) ++record_.switches;
    if (quoted_key_) phrase_.clear();
    const bool used = quoted_key_ || quoted;
    drop_phrase();
    // A sentence in quotes, like a "message" in JSON, may hold a whole log line.
    return used && (quoted || !ahead(1).is_value());
  }

  void take_mark(const Token& token) {
    switch (token.text[0]) {
      case ':':
      case '=':
        assigned_ = !phrase_.empty();
        return;
      case '\'':
      case '"':
        return take_quote();
      case '(':
        if (!take_remark_in_name() && !leads_to_value()) drop_phrase();
        return;
      case '[':
        return open_square_bracket();
      case ']':
        return close_square_bracket();
      case '{':
        return open_group();
      case '}':
        return close_group();
      case ',':
        // "('loss', 0.5)"
        if (phrase_.size() != 1 || !tokens_.previous().is_mark("'") || !ahead(1).is_number()) return drop_phrase();
        assigned_ = true;
        return;
      case '|':
        // A table of one name and one value a line: "| loss | 0.5 |"
        if (tokens_.first().is_mark("|") && ahead(1).is_number() && ahead(3).type == Token::Type::end) {
          assigned_ = !phrase_.empty();
          return;
        }
        return drop_phrase();
      default:
        // "step #5", "loss -> 0.5", "loss: <tf.Tensor" and the dots that lead from a setting to its value.
        const bool leads_on = token.is_mark("#>") || (token.is_mark("-") && ahead(1).is_mark(">")) ||
                              (token.is_mark("<") && is_number_wrapper(lowercase(ahead(1).text))) ||
                              (token.is_mark(".") && (ahead(1).is_mark(".") || ahead(1).is_number() ||
                                                      (token.is_glued() && tokens_.previous().is_mark("."))));
        if (!leads_on) drop_phrase();
    }
  }

  void take_quote() {
    // "training's loss"
    if (!phrase_.empty() && ahead(0).is_glued() && ahead(1).text == "s" && ahead(2).is_word()) {
      tokens_.advance();
      return;
    }
    quoted_key_ |= !phrase_.empty() && ahead(1).is_mark(":");
    // One line of a dictionary that is printed over many is no whole record.
    record_.keyed |= quoted_key_ && !groups_.empty();
  }

  bool leads_to_value() const { return ahead(1).is_value() || ahead(1).is_mark("["); }

  // "time (ms): 12" and "Epoch(val) [3]"
  bool take_remark_in_name() {
    if (phrase_.empty() || assigned_) return false;
    std::size_t length = 1;
    while (length < 5 && (ahead(length).is_word() || ahead(length).is_mark("%"))) ++length;
    if (length == 1 || !ahead(length).is_mark(")")) return false;
    const std::string word = lowercase(ahead(1).text);
    if (cue_of(word) == Cue::none && length == 2) {
      phrase_.back() += (ahead(0).is_glued() ? "(" : " (") + std::string{ahead(1).text} + ")";
    } else {
      heed(word);
    }
    tokens_.advance(length);
    return true;
  }

  void open_square_bracket() {
    ++bracket_depth_;
    line_.has_lists |= assigned_ && ahead(1).kind == ValueKind::real && ahead(2).is_mark(",]") &&
                       meaning_of(phrase_.back()).role == Role::loss;
    // tqdm's "[01:02<03:04, 5it/s, loss=0.5]"
    if (ahead(1).is_clock() && ahead(2).is_mark("<,") && !record_.fields.empty()) {
      begin_bar();
      bar_bracket_depth_ = bracket_depth_;
    }
    if (!leads_to_value()) drop_phrase();
  }

  void close_square_bracket() {
    // "I0131 12:00:00.1 77 train.py:9] [300] loss=0.5"
    if (bracket_depth_ == 0 && ahead(1).is_mark("[") && ahead(3).is_mark("]")) {
      drop_phrase();
      for (OutlineField& field : record_.fields) field.in_prefix = true;
      labelled_ = false;
    }
    if (bracket_depth_-- == bar_bracket_depth_) {
      end_record();
      line_.text_after_bar |= ahead(1).type != Token::Type::end;
    } else if (!ahead(1).is_mark(":=")) {
      drop_phrase();
    }
  }

  void open_group() {
    if (groups_.size() < max_group_depth) {
      groups_.push_back({assigned_ && quoted_key_ ? phrase_.back() : "", validation_});
    } else {
      ++groups_too_deep_;
    }
    drop_phrase();
  }

  void close_group() {
    drop_phrase();
    if (groups_too_deep_ > 0) {
      --groups_too_deep_;
    } else if (!groups_.empty()) {
      validation_ = groups_.back().validation_outside;
      groups_.pop_back();
      if (groups_.empty() && ahead(1).is_mark("{")) end_record();
    }
  }

  void begin_bar() {
    drop_phrase();
    if (record_.bar) return;
    record_.bar = true;
    record_.labelled_bar = labelled_;
    record_.says_progress = label_ == std::vector<std::string>{"training", "progress"};
    if (std::string unit = unit_of_rate(); is_byte_rate(unit)) label_.push_back(std::move(unit));
    record_.foreign_bar = labelled_ && (!labelled_as_training_ || names_work_on_data(label_));
  }

  // The "mb/s" of tqdm's "1.2G/4.0G [00:12<00:28, 100MB/s]", seen from its bar.
  std::string unit_of_rate() const {
    constexpr std::size_t farthest = 16;
    for (std::size_t distance = 1; distance < farthest; ++distance) {
      if (ahead(distance).text.ends_with("/s")) return lowercase(ahead(distance).text);
    }
    return "";
  }

  void heed(const std::string& word) {
    const Cue cue = cue_of(word);
    if (cue == Cue::training || cue == Cue::validation) validation_ = cue == Cue::validation;
    // What stands before the level is the logger's name, which may well be "test".
    if (word == "info") validation_ = false;
    record_.summary |= cue == Cue::summary;
    aside_ |= cue == Cue::aside;
    labelled_ |= cue != Cue::filler;
    const Meaning meaning = meaning_of(word);
    labelled_as_training_ |= meaning.training || is_counter(meaning.role) || word == "progress";
    if (word == "loss" || word == "cost") mentioned_loss_ = word;
  }

  void drop_phrase() {
    for (const std::string& word : phrase_) heed(lowercase(word));
    phrase_.clear();
    assigned_ = quoted_key_ = false;
  }

  // How many of the phrase's last words make the name.
  std::size_t name_length() const {
    if (quoted_key_) return std::min(phrase_.size(), max_name_words);
    const auto word = [&](std::size_t back) { return lowercase(phrase_[phrase_.size() - 1 - back]); };
    if (cue_of(word(0)) == Cue::filler) return 0;
    const Role role = meaning_of(phrase_.back()).role;
    const bool names_one_counter = role == Role::step || role == Role::epoch;
    std::size_t length = 1;
    for (; length < std::min(phrase_.size(), max_name_words); ++length) {
      const std::string before = word(length);
      const Cue cue = cue_of(before);
      const bool belongs =
          cue != Cue::filler && cue != Cue::summary && !before.contains('.') && (cue != Cue::aside || before == "best");
      if (names_one_counter) {
        const bool changes_meaning = is_one_of(before, {"global", "total", "max", "per", "warmup", "best", "every"});
        if (length == 1 ? !changes_meaning : !assigned_ || !belongs || word(1) != "per") break;
      } else if (!belongs || !(assigned_ || is_qualifier(before) || (role == Role::loss && length == 1))) {
        break;
      }
    }
    return length;
  }

  void name_from_phrase(OutlineField& field) {
    field.assigned = assigned_;
    if (phrase_.empty()) return;
    const std::size_t length = name_length();
    field.name = join(std::span{phrase_}.last(length), " ");
    // "Val Acc: 0.9, Loss: 0.3" and "Test: [3/50] Loss: 0.3" are about validation throughout.
    const bool first_word_counts = length > 0 && has_only_counters_ && !quoted_key_;
    const std::string first_word = first_word_counts ? lowercase(phrase_[phrase_.size() - length]) : "";
    phrase_.resize(phrase_.size() - length);
    drop_phrase();
    if (first_word_counts) heed(first_word);

    if (!metric_name_.empty() && lowercase(field.name) == "value") {
      field.name = std::exchange(metric_name_, {});
      return;
    }
    if (field.name.empty()) return;
    field.name.insert(0, group_path());
  }

  std::string group_path() const {
    std::string path;
    for (const Group& group : groups_) path += group.name.empty() ? "" : group.name + "/";
    return path;
  }

  void take_value(const Token& token) {
    OutlineField field{.slot = token.slot, .kind = token.kind};
    if (ahead(1).is_mark("%") && ahead(2).type == Token::Type::bar) return drop_phrase();
    field.opens_record =
        !labelled_ && phrase_.empty() &&
        (record_.fields.empty() || record_.fields.back().opens_record || record_.fields.back().in_prefix);
    const bool follows_colon = tokens_.previous().is_mark(":=");
    const bool follows_verb = tokens_.previous().text == "is";
    name_from_phrase(field);
    // "Loss at step 200: 1.23"
    const bool is_of_the_loss =
        (field.name.empty() && follows_colon) || (follows_verb && meaning_of(field.name).role != Role::loss);
    if (is_of_the_loss && token.kind == ValueKind::real && !mentioned_loss_.empty())
      field.name = std::exchange(mentioned_loss_, {});
    // "loss train: 0.5, val: 0.9"
    if (cue_of(lowercase(field.name)) == Cue::validation && token.kind == ValueKind::real && !record_.fields.empty()) {
      const Meaning before = meaning_of(record_.fields.back().name);
      if (before.role == Role::loss && before.training) field.name += " loss";
    }
    if (take_two_values(field)) return;
    if (token.is_number()) {
      const std::string_view left_over = take_number_suffix(tokens_, field, record_.bar);
      if (!left_over.empty()) phrase_.emplace_back(left_over);
    }
    // "11/18 21:49:04" and "07/15/2023" are dates.
    if (field.total != no_slot && !record_.bar &&
        (ahead(1).is_clock() || (ahead(1).is_mark("/") && ahead(2).is_number()))) {
      if (field.name.empty() || ahead(1).is_mark("/")) return;
    }
    add(std::move(field));
  }

  // "train/val loss: 0.5/0.9", and "Train loss 300 0.5", where the step stands between a loss and its name.
  bool take_two_values(const OutlineField& field) {
    const std::size_t distance = ahead(1).is_mark("/:") ? 2 : 1;
    const Token& second = ahead(distance);
    if (second.kind != ValueKind::real || field.name.empty()) return false;
    std::optional<std::pair<std::string, std::string>> names;
    if (ahead(1).is_mark("/")) {
      if (field.kind == ValueKind::real) names = two_names_in(field.name);
    } else if (field.kind == ValueKind::integer && !field.assigned && record_.fields.empty() &&
               meaning_of(field.name).fit >= whole_loss_fit && meaning_of(field.name).role == Role::loss) {
      names = {"step", field.name};
    }
    if (!names) return false;
    add({.name = names->first, .slot = field.slot, .kind = field.kind, .assigned = field.assigned});
    add({.name = names->second, .slot = second.slot, .kind = second.kind, .assigned = field.assigned});
    tokens_.advance(distance);
    return true;
  }

  void add(OutlineField field) {
    if (repeats_the_record(field)) end_record();
    field.validation = validation_;
    field.quoted_aside = aside_;
    has_only_counters_ = has_only_counters_ && (field.name.empty() || is_counter(meaning_of(field.name).role));
    record_.fields.push_back(std::move(field));
  }

  // A counter that comes again after a loss begins a record that was printed without a line end.
  bool repeats_the_record(const OutlineField& field) const {
    if (!groups_.empty() || !is_counter(meaning_of(field.name).role)) return false;
    const auto first = std::ranges::find_if(record_.fields, [](const OutlineField& f) { return !f.name.empty(); });
    return first != record_.fields.end() && first->name == field.name && record_.fields.end() - first > 1;
  }

  void end_record() {
    drop_phrase();
    if (!record_.fields.empty()) line_.records.push_back(std::move(record_));
    record_ = {};
    bar_bracket_depth_.reset();
    validation_ = aside_ = labelled_ = labelled_as_training_ = false;
    has_only_counters_ = true;
    mentioned_loss_.clear();
    label_.clear();
  }

  TokenCursor tokens_;
  LineOutline line_;
  RecordOutline record_;

  std::vector<std::string> phrase_;
  bool assigned_ = false;
  bool quoted_key_ = false;
  std::string metric_name_;

  std::vector<Group> groups_;
  std::size_t groups_too_deep_ = 0;
  int bracket_depth_ = 0;
  std::optional<int> bar_bracket_depth_;

  bool validation_ = false;
  bool aside_ = false;
  bool has_only_counters_ = true;
  bool labelled_ = false;
  bool labelled_as_training_ = false;
  std::string mentioned_loss_;
  std::vector<std::string> label_;  // The words before the bar, in lower case.
};

}  // namespace

LineOutline outline_line(std::span<const Token> tokens, std::span<const std::string> header) {
  auto row = aligned_row(tokens, header);
  if (!row) row = unnamed_row(tokens);
  return LineGrammar{tokens}.run(std::move(row).value_or(std::vector<OutlineField>{}));
}

}  // namespace trainsitter

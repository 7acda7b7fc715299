#include "judge/failure/required_words.hpp"

#include "base/text.hpp"

namespace trainsitter {
namespace {

// Walks a pattern once.
class WordFinder {
 public:
  using Words = std::vector<std::string>;

  explicit WordFinder(std::string_view pattern) : rest_{pattern} {}

  Words of_whole() {
    const Words words = of_alternatives();
    return is_understood_ && rest_.empty() ? words : Words{};
  }

 private:
  static std::size_t shortest(const Words& words) {
    return words.empty() ? 0 : std::ranges::min(words, {}, &std::string::size).size();
  }

  bool skip(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  char take() {
    const char next = rest_.empty() ? '\0' : rest_.front();
    rest_.remove_prefix(rest_.empty() ? 0 : 1);
    return next;
  }

  Words of_alternatives() {
    Words all;
    bool each_has_some = true;
    do {
      const Words words = of_sequence();
      each_has_some &= !words.empty();
      all.insert(all.end(), words.begin(), words.end());
    } while (skip("|"));
    return each_has_some ? all : Words{};
  }

  Words of_sequence() {
    Words best;
    std::string run;
    const auto end_run = [&] {
      if (run.size() > shortest(best)) best = {run};
      run.clear();
    };
    while (!rest_.empty() && rest_.front() != '|' && rest_.front() != ')') {
      Words of_group;
      const std::optional<char> literal = take_atom(of_group);
      const bool is_optional = rest_.starts_with('?') || rest_.starts_with('*') || rest_.starts_with("{0");
      const bool repeats = skip_repetition();
      if (literal && !is_optional) run += *literal;
      if (!literal || repeats) end_run();
      if (!is_optional && shortest(of_group) > shortest(best)) best = std::move(of_group);
    }
    end_run();
    return best;
  }

  std::optional<char> take_atom(Words& of_group) {
    const char next = take();
    if (next == '\\') {
      const char escaped = take();
      if (!is_letter(escaped) && !is_digit(escaped)) return escaped;
      is_understood_ &= std::string_view{"dDsSwWbBAznrt"}.contains(escaped);
    } else if (next == '(') {
      of_group = take_group();
    } else if (next == '[') {
      skip_class();
    } else if (next != '.' && next != '^' && next != '$') {
      return next;
    }
    return std::nullopt;
  }

  Words take_group() {
    if (skip("?")) {
      // Flags or a name.
      char last = take();
      while (!rest_.empty() && last != ':' && last != '>' && last != ')') last = take();
      // A repetition after bare flags belongs to what came before them.
      if (last == ')') is_understood_ &= !skip_repetition();
      if (last == ')') return {};
    }
    Words words = of_alternatives();
    is_understood_ &= skip(")");
    return words;
  }

  void skip_class() {
    skip("^");
    skip("]");
    while (!rest_.empty() && !skip("]")) {
      is_understood_ &= !rest_.starts_with("[:");
      if (take() == '\\') take();
    }
  }

  bool skip_repetition() {
    if (skip("{")) {
      while (!rest_.empty() && (is_digit(rest_.front()) || rest_.front() == ',')) take();
      is_understood_ &= skip("}");
    } else if (!skip("?") && !skip("*") && !skip("+")) {
      return false;
    }
    skip("?");
    return true;
  }

  std::string_view rest_;
  bool is_understood_ = true;
};

}  // namespace

std::vector<std::string> required_words(std::string_view pattern) { return WordFinder{pattern}.of_whole(); }

}  // namespace trainsitter

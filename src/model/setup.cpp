#include "model/setup.hpp"

#include <re2/re2.h>

#include "base/text.hpp"

namespace trainsitter {
namespace {

bool is_flag(std::string_view word) { return word.size() > 1 && word[0] == '-' && !parse_real(word); }
bool is_script(std::string_view word) { return word.ends_with(".py") || word.ends_with(".sh"); }

// The script of `sh -c` is a command line too.
std::vector<std::string_view> words_of(std::span<const std::string> command) {
  std::vector<std::string_view> words;
  for (std::size_t at = 0; at < command.size(); ++at) {
    if (at < 2 || !command[at - 1].starts_with('-') || !command[at - 1].ends_with('c') || command[at - 1].size() > 3) {
      words.emplace_back(command[at]);
    } else if (command[at - 2].ends_with("sh")) {
      std::ranges::copy(split_at_spaces(command[at]), std::back_inserter(words));
    }
  }
  return words;
}

Hyperparameter named(std::string_view name, std::string_view value) {
  Hyperparameter one{printable(name, 100), printable(value, 200)};
  std::ranges::replace(one.name, '-', '_');
  return one;
}

}  // namespace

Hyperparameters hyperparameters_in(std::span<const std::string> command) {
  static const RE2 assignment{R"((?s)(?:--?|\+{0,2})([A-Za-z_][\w./@-]*)=(.*))", RE2::Latin1};
  static const RE2 flag{R"(--?([A-Za-z_][\w.-]*))"};
  const std::vector<std::string_view> words = words_of(command);
  const auto script = std::ranges::find_if(words, is_script);
  const auto is_value = [&](auto word) {
    return word != words.end() && word != script && !is_flag(*word) && !is_one_of(*word, {"&&", "||", ";", "|", ">"});
  };
  Hyperparameters found;
  for (auto word = words.begin(); word != words.end(); ++word) {
    std::string name;
    std::string value;
    if (RE2::FullMatch(std::string{*word}, assignment, &name, &value)) set_hyperparameter(found, named(name, value));
    // Short flags before the script are Python's own.
    const bool is_pythons =
        !word->starts_with("--") && (script == words.end() ? is_one_of(*word, {"-m", "-c"}) : word < script);
    if (is_pythons || !RE2::FullMatch(std::string{*word}, flag, &name)) continue;
    value = is_value(word + 1) ? *++word : "true";
    while (parse_real(word[0]) && is_value(word + 1) && parse_real(word[1])) value += " " + std::string{*++word};
    set_hyperparameter(found, named(name, value));
  }
  return found;
}

const std::string* value_of(const Hyperparameters& all, std::string_view name) {
  const auto found = std::ranges::find(all, name, &Hyperparameter::name);
  return found == all.end() ? nullptr : &found->value;
}

bool is_same_value(std::string_view one, std::string_view other) {
  if (one == other) return true;
  if (const auto number = parse_real(one)) return number == parse_real(other);
  return is_one_of(lowercase(one), {"true", "false"}) && lowercase(one) == lowercase(other);
}

void set_hyperparameter(Hyperparameters& all, const Hyperparameter& one) {
  constexpr std::size_t most = 500;
  const auto known = std::ranges::find(all, one.name, &Hyperparameter::name);
  if (known != all.end()) {
    if (!is_same_value(known->value, one.value)) known->value = one.value;
  } else if (all.size() < most) {
    all.push_back(one);
  }
}

}  // namespace trainsitter

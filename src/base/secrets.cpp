#include "base/secrets.hpp"

#include <re2/re2.h>

#include "base/secret_names.hpp"
#include "base/text.hpp"

namespace trainsitter {
namespace {

constexpr std::string_view stars = "***";

// How a name is joined to its value, from the most formal to the least.
enum class Binding : std::uint8_t {
  argument,  // --name value, --name=value, ?name=value, NAME=value
  equals,    // name=value
  member,    // "name": value
  colon,     // name: value
  prose,     // ms/token: 12, NoSuchKey: The key does not exist
};

bool is_part_of_name(char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '-' || c == '.'; }
bool is_quote(char c) { return c == '"' || c == '\''; }
bool is_control(char c) { return is_ascii(c) && c < ' '; }

// Letters mixed with digits, or very many of them: no word, quantity, path or dotted name.
bool looks_generated(std::string_view value) {
  while (value.ends_with('.')) value.remove_suffix(1);
  constexpr std::size_t longer_than_words = 24;
  if (value.starts_with('/') || value.starts_with('<')) return false;
  const std::vector<std::string_view> parts = split(value, '.');
  const auto is_long = [](std::string_view part) { return part.size() >= longer_than_words && !part.contains('_'); };
  if (std::ranges::any_of(parts, is_long)) return true;
  const std::size_t digits = std::min(value.find_first_not_of("0123456789,"), value.size());
  const bool is_quantity = digits > 0 && value.size() - digits <= 3;
  return parts.size() == 1 && !is_quantity && !value.contains(':') && std::ranges::any_of(value, is_digit) &&
         std::ranges::any_of(value, is_letter);
}

bool is_secret(SecretName name, Binding binding, std::string_view value) {
  if (name == SecretName::no || value.empty() || is_one_of(lowercase(value), {"true", "false", "none", "null"}))
    return false;
  if (name == SecretName::webhook) return value.contains('/');
  if (name == SecretName::related || binding == Binding::prose) return looks_generated(value);
  if (binding == Binding::argument) return true;
  if (name == SecretName::ambiguous) return binding == Binding::equals ? !parse_real(value) : looks_generated(value);
  if (name == SecretName::token && binding == Binding::colon) return looks_generated(value);
  const bool is_measure_or_count = parse_real(value) && (value.contains('.') || value.size() < 4);
  return !is_measure_or_count;
}

// Finds the values in a text whose names call them secret.
class NamedSecrets {
 public:
  explicit NamedSecrets(std::string_view text) : text_{text} {}

  std::string masked() const {
    std::string result;
    std::size_t copied = 0;
    for (std::size_t at = 0; at < text_.size();) {
      const Span name{at, skip(at, is_part_of_name)};
      const auto value = name.end > name.begin ? secret_after(name) : std::nullopt;
      if (value) {
        result.append(text_.substr(copied, value->begin - copied)).append(stars);
        copied = value->end;
      }
      at = value ? value->end : std::max(name.end, at + 1);
    }
    return result.append(text_.substr(copied));
  }

 private:
  struct Span {
    std::size_t begin;
    std::size_t end;
  };

  // Beyond either end of the text stands a control character.
  char peek(std::size_t at) const { return at < text_.size() ? text_[at] : '\0'; }
  std::string_view view(Span span) const { return text_.substr(span.begin, span.end - span.begin); }

  template <typename Predicate>
  std::size_t skip(std::size_t at, Predicate belongs) const {
    while (at < text_.size() && belongs(text_[at])) ++at;
    return at;
  }
  std::size_t skip_blanks(std::size_t at) const {
    return skip(at, [](char c) { return c == ' ' || c == '\t'; });
  }
  // JSON inside a string has a backslash before each quote.
  std::size_t quote_length(std::size_t at) const {
    if (is_quote(peek(at))) return 1;
    return peek(at) == '\\' && is_quote(peek(at + 1)) ? 2 : 0;
  }

  std::string_view word_before(Span name) const {
    if (peek(name.begin - 1) != ' ') return {};
    std::size_t begin = name.begin - 1;
    while (is_letter(peek(begin - 1))) --begin;
    return view({begin, name.begin - 1});
  }

  std::optional<Span> secret_after(Span name) const {
    const std::size_t after_quote = name.end + quote_length(name.end);
    const std::size_t sign = skip_blanks(after_quote);
    const bool has_sign = (peek(sign) == '=' || peek(sign) == ':') && peek(sign + 1) != peek(sign);
    const bool is_in_pair = peek(name.begin - 2) == '(' && is_quote(peek(name.end)) && peek(name.end + 1) == ',';
    if (!has_sign && !is_in_pair && peek(name.begin) != '-') return std::nullopt;
    const SecretName kind = classify_secret_name(view(name), word_before(name));
    if (kind == SecretName::no || (is_in_pair && kind != SecretName::header && peek(name.begin) != '-'))
      return std::nullopt;

    const auto begin = has_sign ? skip_blanks(sign + 1) : value_of_flag(name);
    if (!begin) return std::nullopt;
    const Binding binding = has_sign ? binding_of(name, peek(sign), after_quote > name.end) : Binding::argument;
    Span value = value_at(*begin);
    if (view(value) == stars) return std::nullopt;
    if (is_one_of(view(value), {"Basic", "Bearer", "Token"}) && peek(value.end) == ' ')
      value.end = value_at(value.end + 1).end;
    if (kind == SecretName::header && binding == Binding::colon && value.begin == *begin)
      value.end = find_in_line(*begin, is_quote(peek(name.begin - 1)) ? text_.substr(name.begin - 1, 1) : "\n");
    return is_secret(kind, binding, view(value)) ? std::optional{value} : std::nullopt;
  }

  // "--token abc", and "'--token', 'abc'" as Python prints a command.
  std::optional<std::size_t> value_of_flag(Span name) const {
    const bool is_in_list = is_quote(peek(name.end)) && peek(name.end + 1) == ',';
    const std::size_t begin = skip_blanks(name.end + (is_in_list ? 2 : 0));
    const std::string_view value = view(value_at(begin));
    const bool is_sentence = is_one_of(value, {"or", "and", "to", "is", "in", "for", "with", "must", "was"});
    return begin == name.end || value.starts_with("--") || is_sentence ? std::nullopt : std::optional{begin};
  }

  Binding binding_of(Span span, char sign, bool is_quoted) const {
    const std::string_view name = view(span);
    const char before = peek(span.begin - 1);
    if (sign == '=') {
      if (name[0] == '-' || before == '?' || before == '&' || std::ranges::none_of(name, is_lower))
        return Binding::argument;
      return before == '/' ? Binding::prose : Binding::equals;
    }
    if (is_quoted) return Binding::member;
    const std::string_view last = name.substr(name.rfind('.') + 1);
    const bool is_class = !last.empty() && is_upper(last[0]) && std::ranges::all_of(last, is_letter) &&
                          std::ranges::count_if(last, is_upper) > 1 && is_lower(last.back());
    return before == '/' || is_class || name[0] == '-' ? Binding::prose : Binding::colon;
  }

  // The end of the line if it is not there, as when the line was cut short.
  std::size_t find_in_line(std::size_t at, std::string_view closing) const {
    while (at < text_.size() && peek(at) != '\n' && !text_.substr(at).starts_with(closing))
      at += peek(at) == '\\' && !is_control(peek(at + 1)) ? 2 : 1;
    return at;
  }

  // Without its quotes or brackets.
  Span value_at(std::size_t at) const {
    if (peek(at) == 'b' && is_quote(peek(at + 1))) ++at;
    if (const std::size_t length = quote_length(at); length > 0)
      return {at + length, find_in_line(at + length, text_.substr(at, length))};
    if (const std::size_t bracket = std::string_view{"([{"}.find(peek(at)); bracket != std::string_view::npos)
      return {at + 1, find_in_line(at + 1, std::string_view{")]}"}.substr(bracket, 1))};
    std::size_t end = at;
    while (!ends_bare_value(end)) ++end;
    while (end > at && std::string_view{")]},;&"}.contains(peek(end - 1))) --end;
    return {at, end};
  }

  // A password may hold a comma or an ampersand, so those end it only before another name.
  bool ends_bare_value(std::size_t at) const {
    const char c = peek(at);
    if (c == ' ' || is_control(c) || quote_length(at) > 0) return true;
    if (c != '&' && c != ';' && c != ',') return false;
    const std::size_t after_name = skip(at + 1, is_part_of_name);
    return after_name > at + 1 && (peek(after_name) == '=' || peek(after_name) == ':');
  }

  std::string_view text_;
};

void mask_in_urls(std::string& text) {
  if (!text.contains("://")) return;
  // The second form is a password with a slash in it, which a port before a path is not.
  static const RE2 user{R"(://(?:[^/\s?#"']+|[^/\s:@"'\[]+:\d*[^\d/\s@"'][^\s@"']*)@)", RE2::Latin1};
  static const RE2 webhook_path{R"((://(?:hooks\.slack\.com|(?:\w+\.)?discord(?:app)?\.com/api/webhooks|hc-ping\.com|)"
                                R"(api\.telegram\.org|ntfy\.sh)/)[^\s"']+)",
                                RE2::Latin1};
  RE2::GlobalReplace(&text, user, "://***@");
  RE2::GlobalReplace(&text, webhook_path, R"(\1***)");
}

void mask_known_tokens(std::string& text) {
  // Spares most texts the cost of compiling the patterns.
  if (!contains_any(text,
                    {"earer", "EARER", "login", "hf_", "sk-", "gh", "github_pat", "xox", "AKIA", "glpat-", "AIza"}))
    return;
  static const RE2 announced{R"(((?i:bearer) +)[^\s"'&;,]+|(wandb login +(?:--\w+ +)*)\w[\w-]{31,})", RE2::Latin1};
  static const RE2 prefixed{R"(\b(?:hf_[A-Za-z0-9]{16,}|sk-[\w-]{16,}|gh[pousr]_\w{16,}|github_pat_\w{16,}|)"
                            R"(xox[a-z]-[\w-]{10,}|AKIA[A-Z0-9]{16}|glpat-[\w-]{16,}|AIza[\w-]{30,}))",
                            RE2::Latin1};
  RE2::GlobalReplace(&text, announced, R"(\1\2***)");
  RE2::GlobalReplace(&text, prefixed, "***");
}

bool is_secret_argument(std::string_view name, std::string_view value) {
  return std::ranges::all_of(name, is_part_of_name) && is_secret(classify_secret_name(name), Binding::argument, value);
}

// A flag may take several keys. Those of one service are equally long, and the words that follow them are not.
bool is_another_key(std::string_view word, std::string_view key) {
  constexpr std::size_t shortest_key = 16;
  return word.size() == key.size() && word.size() >= shortest_key && word[0] != '-' && looks_generated(word);
}

// The shell has taken the quotes away, so a value runs to the end of its word.
std::string masked_word(std::string_view word, std::string_view previous) {
  if (previous.starts_with('-') && !word.starts_with("--") && is_secret_argument(previous, word))
    return std::string{stars};
  const std::size_t sign = word.find('=');
  const bool may_be_a_script = word.contains(' ') && !word.starts_with('-');
  if (sign != std::string_view::npos && !may_be_a_script &&
      is_secret_argument(word.substr(0, sign), word.substr(sign + 1)))
    return std::string{word.substr(0, sign + 1)}.append(stars);
  return mask_secrets(word);
}

}  // namespace

std::string mask_secrets(std::string_view text) {
  // Taking one secret out can show where another is, and stored text is masked again when it is shown.
  constexpr int most_rounds = 8;
  std::string masked{text};
  for (int round = 0; round < most_rounds; ++round) {
    const std::string before = masked;
    mask_in_urls(masked);
    masked = NamedSecrets{masked}.masked();
    mask_known_tokens(masked);
    if (masked == before) break;
  }
  return masked;
}

std::vector<std::string> mask_secrets(std::span<const std::string> command) {
  std::vector<std::string> masked;
  masked.reserve(command.size());
  std::string_view previous;
  for (const std::string& word : command) {
    const bool goes_on = !masked.empty() && masked.back() == stars && is_another_key(word, previous);
    masked.push_back(goes_on ? std::string{stars} : masked_word(word, previous));
    previous = word;
  }
  return masked;
}

std::string without(std::string text, std::span<const std::string> secrets) {
  for (const std::string& secret : secrets) {
    if (secret.empty()) continue;
    for (std::size_t at = 0; (at = text.find(secret, at)) != std::string::npos; at += stars.size())
      text.replace(at, secret.size(), stars);
  }
  return text;
}

bool is_same_command(std::span<const std::string> stored, std::span<const std::string> masked) {
  return std::ranges::equal(mask_secrets(stored), masked, [](const std::string& old_word, const std::string& word) {
    if (old_word == word) return true;
    std::string pattern = RE2::QuoteMeta(old_word);
    return RE2::GlobalReplace(&pattern, R"((\\\*){3})", "(?s:.*)") > 0 &&
           RE2::FullMatch(word, RE2{pattern, RE2::Latin1});
  });
}

}  // namespace trainsitter

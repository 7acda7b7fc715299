#include "base/secret_names.hpp"

#include "base/text.hpp"

namespace trainsitter {
namespace {

// "--wandbApi_key2" gives "wandb", "api" and "key".
std::vector<std::string> words_in_name(std::string_view name) {
  std::vector<std::string> words;
  char before = ' ';
  for (const char c : name) {
    if (is_letter(c) && (!is_letter(before) || (is_upper(c) && is_lower(before)))) words.emplace_back();
    if (is_letter(c)) words.back() += to_lower(c);
    before = c;
  }
  return words;
}

// These are secrets even at the end of a longer word, as in PGPASSWORD.
bool ends_like_a_secret(std::string_view word) {
  constexpr std::string_view endings[] = {"secret",      "password", "passwd",    "passphrase", "credential",
                                          "credentials", "apikey",   "accesskey", "secretkey",  "privatekey",
                                          "authkey",     "wandbkey", "sshpass",   "dbpass"};
  return std::ranges::any_of(endings, [&](std::string_view ending) { return word.ends_with(ending); });
}

bool has_two_meanings(std::string_view word) {
  return word.ends_with("token") || is_one_of(word, {"key", "pass", "pwd", "pw", "sig", "signature", "auth"});
}

bool makes_it_secret(std::string_view qualifier) {
  return is_one_of(qualifier, {"api", "access", "secret", "private", "auth", "license", "session"});
}

// The tokens of a tokenizer, the keys of a dictionary, and the passes through a model.
bool makes_it_ordinary(std::string_view qualifier, std::string_view word) {
  if (word == "token")
    return is_one_of(qualifier, {"per", "max", "pad", "eos", "bos", "unk", "sep", "cls", "mask", "first", "next"});
  if (word == "key") {
    return is_one_of(qualifier, {"input", "output", "label", "prompt", "text", "image", "metric", "sort", "full",
                                 "missing", "unexpected", "unknown", "duplicate"});
  }
  return word == "pass" && is_one_of(qualifier, {"forward", "backward", "fwd", "bwd", "first", "second", "single"});
}

}  // namespace

SecretName classify_secret_name(std::string_view name, std::string_view word_before) {
  const std::vector<std::string> words = words_in_name(name);
  if (words.empty()) return SecretName::no;
  const std::string& last = words.back();
  const bool is_alone = words.size() == 1;
  const std::string qualifier = is_alone ? lowercase(word_before) : words[words.size() - 2];
  const bool is_variable = std::ranges::none_of(name, is_lower);

  if (is_one_of(last, {"authorization", "cookie"})) return SecretName::header;
  if (last.ends_with("webhook") || (last == "url" && qualifier == "webhook")) return SecretName::webhook;
  if (ends_like_a_secret(last) || (last == "keys" && makes_it_secret(qualifier))) return SecretName::yes;
  if (has_two_meanings(last)) {
    if (makes_it_ordinary(qualifier, last) || name == "PWD") return SecretName::no;
    if (!is_alone || makes_it_secret(qualifier)) return SecretName::yes;
    return last.ends_with("token") ? SecretName::token : SecretName::ambiguous;
  }
  for (std::size_t at = 0; at + 1 < words.size(); ++at) {
    const bool is_qualified = is_variable || (at > 0 && makes_it_secret(words[at - 1]));
    if (ends_like_a_secret(words[at]) || (is_qualified && has_two_meanings(words[at]))) return SecretName::related;
  }
  return SecretName::no;
}

}  // namespace trainsitter

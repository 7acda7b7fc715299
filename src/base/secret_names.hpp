#pragma once

#include <cstdint>
#include <string_view>

// What a name says about whether its value is a secret.
namespace trainsitter {

enum class SecretName : std::uint8_t {
  no,
  related,    // HF_TOKEN_WRITE, but also TOKEN_BUDGET.
  ambiguous,  // "key" or "pass" alone.
  token,      // Alone, which in a sentence is as often a piece of text.
  yes,
  header,   // Authorization and Cookie, whose values have several words.
  webhook,  // Secret if the value is its address.
};

// `word_before` is the word before it in a sentence, as in "API key" and "forward pass".
SecretName classify_secret_name(std::string_view name, std::string_view word_before = {});

}  // namespace trainsitter

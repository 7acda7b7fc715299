#pragma once

#include <algorithm>
#include <span>
#include <unordered_set>

#include "base/text.hpp"

namespace trainsitter {

// The words of a literal, for looking up.
class WordSet {
 public:
  explicit WordSet(std::string_view spaced) {
    for (const std::string_view word : split_at_spaces(spaced)) words_.insert(word);
  }
  bool has(std::string_view word) const { return words_.contains(word); }
  bool has_any(std::span<const std::string> words) const {
    return std::ranges::any_of(words, [&](const std::string& word) { return has(word); });
  }

 private:
  std::unordered_set<std::string_view> words_;
};

}  // namespace trainsitter

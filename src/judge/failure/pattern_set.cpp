#include "judge/failure/pattern_set.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <cstring>

#include "base/contains.hpp"
#include "judge/failure/required_words.hpp"

namespace trainsitter {
namespace {

constexpr std::size_t key_bytes = sizeof(std::uint32_t);

// It also confuses some marks, which costs only a needless run of a pattern.
char without_case(char c) { return static_cast<char>(c | 0x20); }

}  // namespace

std::size_t PatternSet::bucket_of(const char* word) {
  std::uint32_t key = 0;
  std::memcpy(&key, word, key_bytes);
  return (key | 0x20202020U) * 0x9E3779B1U >> (32 - bucket_bits);
}

void PatternSet::add(const std::string& pattern) {
  const auto number = static_cast<int>(patterns_.size());
  patterns_.emplace_back().text = pattern;
  std::vector<std::string> words = required_words(pattern);
  if (words.empty() || std::ranges::any_of(words, [](const std::string& word) { return word.size() < key_bytes; }))
    return unfiltered_.push_back(number);
  for (std::string& word : words) {
    std::ranges::transform(word, word.begin(), without_case);
    std::uint32_t& bucket = buckets_[bucket_of(word.data())];
    words_.push_back({std::move(word), number, bucket});
    bucket = static_cast<std::uint32_t>(words_.size());
  }
}

void PatternSet::match(std::string_view line, std::vector<int>& found) const {
  found = unfiltered_;
  for (std::size_t at = 0; at + key_bytes <= line.size(); ++at) {
    for (std::uint32_t next = buckets_[bucket_of(&line[at])]; next != 0; next = words_[next - 1].next) {
      const Word& word = words_[next - 1];
      if (std::ranges::equal(line.substr(at, word.folded.size()), word.folded, {}, without_case) &&
          !contains(found, word.pattern))
        found.push_back(word.pattern);
    }
  }
  std::erase_if(found, [&](int number) {
    const Pattern& pattern = patterns_[static_cast<std::size_t>(number)];
    std::call_once(pattern.once, [&] { pattern.compiled = std::make_shared<RE2>(pattern.text, RE2::Latin1); });
    return !RE2::PartialMatch({line.data(), line.size()}, *pattern.compiled);
  });
  std::ranges::sort(found);
}

}  // namespace trainsitter

#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace re2 {
class RE2;
}

namespace trainsitter {

// Finds which of many patterns match a line. Compiling them all takes longer than checking a short log, so each is
// compiled and run only for a line that has one of its required words.
class PatternSet {
 public:
  // Patterns are numbered from 0, as they are added.
  void add(const std::string& pattern);
  // Leaves their numbers in `found`, in order.
  void match(std::string_view line, std::vector<int>& found) const;
  // Those that have no required word, and so are run on every line.
  const std::vector<int>& unfiltered() const { return unfiltered_; }

 private:
  struct Pattern {
    std::string text;
    mutable std::once_flag once;
    mutable std::shared_ptr<const re2::RE2> compiled;
  };
  struct Word {
    std::string folded;
    int pattern = 0;
    std::uint32_t next = 0;  // Of the same bucket, counted from 1.
  };

  static constexpr int bucket_bits = 14;
  static std::size_t bucket_of(const char* word);

  std::deque<Pattern> patterns_;
  std::vector<Word> words_;
  std::vector<std::uint32_t> buckets_ = std::vector<std::uint32_t>(1 << bucket_bits);  // By a word's first 4 bytes.
  std::vector<int> unfiltered_;
};

}  // namespace trainsitter

#include "judge/fold_headings.hpp"

#include <re2/re2.h>

#include "base/text.hpp"

namespace trainsitter {

void FoldHeadings::read(std::string_view line, Time now) {
  static const RE2 heading{R"((?i)\bfold[ #:]*(\d{1,4})\b)", RE2::Latin1};
  int number = 0;
  if (!contains_any(line, {"old", "OLD"}) || !RE2::PartialMatch({line.data(), line.size()}, heading, &number) ||
      number <= highest_)
    return;
  if (highest_ < 0) {
    first_ = now;
  } else {
    next_ = now;
  }
  highest_ = number;
}

}  // namespace trainsitter

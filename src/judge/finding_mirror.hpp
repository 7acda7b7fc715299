#pragma once

#include <map>

#include "judge/finding_book.hpp"
#include "model/run_snapshot.hpp"

namespace trainsitter {

// Keeps copies of a source's findings in the run's book. When another source takes over, what both have found stays
// one finding.
class FindingMirror {
 public:
  explicit FindingMirror(FindingBook& book) : book_{book} {}

  void update(const SourceFindings& source);

 private:
  void hand_over(const SourceFindings& source);

  FindingBook& book_;
  std::int64_t source_ = 0;
  std::map<std::int64_t, std::int64_t> ids_;  // The run's, by the source's.
};

}  // namespace trainsitter

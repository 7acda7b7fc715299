#pragma once

#include "judge/finding_book.hpp"
#include "model/limits.hpp"
#include "model/resources.hpp"

namespace trainsitter {

// Finds a disk that is nearly full.
class DiskDetector {
 public:
  DiskDetector(FindingBook& book, const Limits& limits) : limits_{limits}, incident_{book} {}

  void judge(const DiskSpace& space);

 private:
  const Limits& limits_;
  Incident incident_;
};

}  // namespace trainsitter

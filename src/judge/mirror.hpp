#pragma once

#include "judge/finding_book.hpp"
#include "model/mirror_status.hpp"

namespace trainsitter {

// Finds a mirror that fails or stays behind.
class MirrorDetector {
 public:
  explicit MirrorDetector(FindingBook& book) : incident_{book} {}

  void judge(const MirrorStatus& status, Time now);

 private:
  Incident incident_;
};

}  // namespace trainsitter

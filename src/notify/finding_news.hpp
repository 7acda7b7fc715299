#pragma once

#include <map>
#include <span>
#include <vector>

#include "model/finding.hpp"

namespace trainsitter {

// Picks out the findings that have begun, changed or cleared since they were last told.
class FindingNews {
 public:
  // The ids given out are unique in the run, whichever watcher has found them.
  std::vector<Finding> take(std::span<const Finding> findings);
  void continue_after(std::int64_t id) { last_id_ = id; }

 private:
  struct Told {
    FindingKind kind;
    Severity severity;
    bool cleared;
    std::int64_t public_id;
  };

  std::map<std::int64_t, Told> told_;
  std::int64_t last_id_ = 0;
};

}  // namespace trainsitter

#pragma once

#include "checkpoint/checkpoint.hpp"

namespace trainsitter {

struct SpareRequest {
  Path run_folder;
  bool may_link = false;  // The job puts new files in place of these, and does not write into them.
  bool may_copy = false;
  // Returning false abandons a copy.
  std::function<bool()> goes_on = [] { return true; };
};

// By reflink, else by hard link, else by a throttled copy. It keeps the files' times.
Result<Spare> make_spare(const Checkpoint& checkpoint, const SpareRequest& request);
void remove_spare(const Spare& spare);
// Puts it where it was, which must be free. That uses it up.
Result<> restore_spare(const Spare& spare);

}  // namespace trainsitter

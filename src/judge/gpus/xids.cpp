#include "judge/gpus/xids.hpp"

#include <vector>

#include "base/contains.hpp"

namespace trainsitter {

// The actions are those of NVIDIA's catalogue of 29 October 2025. Where it makes one depend on a subcode, NVML does not
// give that.
XidMeaning meaning_of_xid(int xid) {
  using enum XidAction;
  static const struct {
    std::vector<int> xids;
    XidMeaning meaning;
  } table[] = {
      {{13, 31, 43}, {"a fault in a program's kernel", debug_job}},
      {{45}, {"a clean-up after a kill or an earlier error", none}},
      {{37, 38, 44, 66, 67, 93, 106, 107, 121, 137, 141, 152, 153}, {"an event that needs no action", none}},
      {{154}, {"the driver has changed its advice on recovery", none}},
      {{63, 157, 160, 161}, {"a faulty part of it was to be taken out of use", report}},
      {{92}, {"many corrected memory errors", report}},
      {{144, 145, 146, 147, 148, 149}, {"an NVLink error, which has harmless forms", report}},
      {{94}, {"a contained memory error", restart_job}},
      {{48, 64, 95, 140, 171, 172}, {"an uncorrected memory error", reset_gpu}},
      {{74, 136, 150, 155}, {"a link between GPUs has failed", reset_gpu}},
      {{46, 62, 109, 119, 120, 158}, {"it or its firmware halted or timed out", reset_gpu}},
      {{110}, {"a security fault", reset_gpu}},
      {{143}, {"it failed to start", reset_gpu}},
      {{156}, {"a faulty part of it was taken out of use", reset_gpu}},
      {{79}, {"it has fallen off the bus", reboot}},
  };
  for (const auto& [xids, meaning] : table) {
    if (contains(xids, xid)) return meaning;
  }
  return {"see NVIDIA's catalogue of Xids", report};
}

}  // namespace trainsitter

#pragma once

#include <cstdint>
#include <string_view>

namespace trainsitter {

// What NVIDIA's catalogue says to do at once.
enum class XidAction : std::uint8_t {
  none,
  debug_job,    // A fault of the program's own.
  report,       // Nothing now. Some have graver forms, and then the driver asks for a reset.
  restart_job,  // The GPU can be used again.
  reset_gpu,
  reboot,
};

struct XidMeaning {
  std::string_view event;
  XidAction action;
};

XidMeaning meaning_of_xid(int xid);

}  // namespace trainsitter

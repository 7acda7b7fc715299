#include <cstdlib>

#include "observe/stack_sampler.hpp"

// Whatever py-spy has written, each stack that is kept names only frames that were kept.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace trainsitter;
  const StacksByThread threads = parse_collapsed_stacks({reinterpret_cast<const char*>(data), size});
  StackRecording recording;
  fill_recording(recording, threads, threads);
  for (const auto& [places, count] : recording.stacks) {
    if (count < 0 || places.empty() || std::ranges::max(places) >= recording.frames.size()) std::abort();
  }
  return 0;
}

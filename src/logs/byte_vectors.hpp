#pragma once

#include <cstdint>
#include <cstring>

namespace trainsitter {

using Bytes16 = unsigned char __attribute__((vector_size(16)));

inline Bytes16 load16(const char* from) {
  Bytes16 bytes;
  std::memcpy(&bytes, from, sizeof bytes);
  return bytes;
}

inline bool any_set(Bytes16 mask) {
  std::uint64_t halves[2];
  std::memcpy(halves, &mask, sizeof halves);
  return (halves[0] | halves[1]) != 0;
}

}  // namespace trainsitter

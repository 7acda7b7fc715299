#pragma once

#include <isa-l/crc.h>

#include <bit>
#include <cstdint>
#include <string_view>

#include "logs/protobuf_fields.hpp"

// What reading and writing an event record share.
namespace trainsitter::event_wire {

constexpr char key_of(unsigned number, Wire wire) {
  return static_cast<char>(number << 3 | static_cast<unsigned>(wire));
}

// Field numbers.
inline constexpr unsigned event_wall_time = 1, event_step = 2, event_file_version = 3, event_summary = 5;
inline constexpr unsigned summary_value = 1;
inline constexpr unsigned value_tag = 1, value_simple = 2, value_tensor = 8;
inline constexpr unsigned tensor_type = 1, tensor_content = 4, tensor_floats = 5, tensor_doubles = 6, tensor_ints = 7,
                          tensor_longs = 10, tensor_halves = 13;
// TensorFlow's data types.
inline constexpr unsigned type_float = 1, type_double = 2, type_int32 = 3, type_int64 = 9, type_bfloat16 = 14,
                          type_half = 19;

inline std::uint32_t masked_checksum(std::string_view bytes) {
  auto* const data = const_cast<unsigned char*>(reinterpret_cast<const unsigned char*>(bytes.data()));
  return std::rotr(~crc32_iscsi(data, static_cast<int>(bytes.size()), 0xFFFFFFFF), 15) + 0xA282EAD8;
}

}  // namespace trainsitter::event_wire

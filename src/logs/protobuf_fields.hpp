#pragma once

#include <cstdint>
#include <string_view>

// Walks a protocol buffer in place, for the few fields of it that are wanted.
namespace trainsitter {

enum class Wire : std::uint8_t { varint = 0, fixed64 = 1, bytes = 2, fixed32 = 5 };

[[gnu::always_inline]] inline bool take_varint(std::string_view& bytes, std::uint64_t& value) {
  value = 0;
  for (std::size_t at = 0; at < bytes.size() && at < 10; ++at) {
    value |= static_cast<std::uint64_t>(bytes[at] & 0x7F) << (7 * at);
    if ((bytes[at] & 0x80) == 0) {
      bytes.remove_prefix(at + 1);
      return true;
    }
  }
  return false;
}

struct WireField {
  std::uint64_t number = 0;
  Wire wire{};
  std::uint64_t integer = 0;
  std::string_view bytes;  // For every wire type but varint.

  bool is(unsigned wanted_number, Wire wanted_wire) const { return number == wanted_number && wire == wanted_wire; }
};

template <typename OnField>
bool for_each_field(std::string_view message, OnField on_field) {
  while (!message.empty()) {
    std::uint64_t key = 0;
    if (!take_varint(message, key)) return false;
    WireField field{.number = key >> 3, .wire = static_cast<Wire>(key & 7)};
    std::uint64_t length = field.wire == Wire::fixed64 ? 8 : 4;
    if (field.wire == Wire::varint) {
      if (!take_varint(message, field.integer)) return false;
      length = 0;
    } else if (field.wire == Wire::bytes) {
      if (!take_varint(message, length)) return false;
    } else if (field.wire != Wire::fixed64 && field.wire != Wire::fixed32) {
      return false;
    }
    if (length > message.size()) return false;
    field.bytes = message.substr(0, length);
    message.remove_prefix(length);
    on_field(field);
  }
  return true;
}

// Zero and empty if it is absent, as the format has it.
inline WireField field_in(std::string_view message, unsigned number) {
  WireField found;
  for_each_field(message, [&](const WireField& field) {
    if (field.number == number) found = field;
  });
  return found;
}

inline std::int64_t from_zigzag(std::uint64_t value) {
  return static_cast<std::int64_t>(value >> 1) ^ -static_cast<std::int64_t>(value & 1);
}

}  // namespace trainsitter

#include "logs/event_format.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>

#include "base/little_endian.hpp"
#include "logs/event_wire.hpp"
#include "logs/protobuf_fields.hpp"

namespace trainsitter {
namespace {

using namespace event_wire;

double from_half(std::uint64_t bits) {
  const int exponent = static_cast<int>(bits >> 10 & 0x1F);
  const auto fraction = static_cast<double>(bits & 0x3FF);
  double magnitude = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 0x1F) {
    magnitude = fraction == 0 ? std::numeric_limits<double>::infinity() : std::numeric_limits<double>::quiet_NaN();
  }
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

std::optional<double> from_bits(std::uint64_t type, std::uint64_t bits) {
  switch (type) {
    case type_float:
      return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    case type_double:
      return std::bit_cast<double>(bits);
    case type_int32:
      return static_cast<std::int32_t>(bits);
    case type_int64:
      return static_cast<double>(static_cast<std::int64_t>(bits));
    case type_bfloat16:
      return std::bit_cast<float>(static_cast<std::uint32_t>(bits << 16));
    case type_half:
      return from_half(bits);
    default:
      return std::nullopt;
  }
}

std::size_t width_of(std::uint64_t type) {
  if (type == type_double || type == type_int64) return 8;
  return type == type_bfloat16 || type == type_half ? 2 : 4;
}

// Nothing unless the tensor holds exactly one number.
std::optional<double> tensor_scalar(std::string_view tensor) {
  std::uint64_t type = 0;
  std::optional<std::string_view> raw;
  std::optional<std::uint64_t> bits;
  int parts = 0;
  const bool whole = for_each_field(tensor, [&](WireField field) {
    if (field.is(tensor_type, Wire::varint)) {
      type = field.integer;
    } else if (field.number == tensor_content || field.number == tensor_floats || field.number == tensor_doubles) {
      raw = field.bytes;
      ++parts;
    } else if (field.number == tensor_ints || field.number == tensor_longs || field.number == tensor_halves) {
      if (field.wire == Wire::varint || (take_varint(field.bytes, field.integer) && field.bytes.empty()))
        bits = field.integer;
      ++parts;
    }
  });
  if (raw && raw->size() == width_of(type)) {
    bits = 0;
    std::memcpy(&*bits, raw->data(), raw->size());
  }
  return whole && parts == 1 && bits ? from_bits(type, *bits) : std::nullopt;
}

// Nearly every value is a short tag and then a float.
bool decode_usual_value(std::string_view message, std::vector<EventScalar>& scalars) {
  constexpr std::size_t beside_tag = 3 + sizeof(float);
  if (message.size() <= beside_tag || message.size() >= beside_tag + 0x80) return false;
  const std::size_t length = message.size() - beside_tag;
  if (message[0] != key_of(value_tag, Wire::bytes) || message[1] != static_cast<char>(length) ||
      message[2 + length] != key_of(value_simple, Wire::fixed32))
    return false;
  EventScalar& scalar = scalars.emplace_back();
  scalar.tag = {&message[2], length};
  scalar.value = load_little<float>(message, 3 + length);
  return true;
}

bool decode_value(std::string_view message, std::vector<EventScalar>& scalars) {
  std::string_view tag;
  std::optional<double> scalar;
  const bool whole = for_each_field(message, [&](const WireField& field) {
    if (field.is(value_tag, Wire::bytes)) tag = field.bytes;
    if (field.is(value_simple, Wire::fixed32)) scalar = load_little<float>(field.bytes);
    if (field.is(value_tensor, Wire::bytes)) scalar = tensor_scalar(field.bytes);
  });
  if (scalar && !tag.empty()) scalars.push_back({tag, *scalar});
  return whole;
}

}  // namespace

bool is_event_header(std::string_view bytes) {
  return bytes.size() >= event_header_bytes &&
         masked_checksum(bytes.substr(0, 8)) == load_little<std::uint32_t>(bytes, 8);
}

std::uint64_t event_payload_length(std::string_view header) { return load_little<std::uint64_t>(header); }

bool event_checksum_matches(std::string_view payload, std::string_view footer) {
  return masked_checksum(payload) == load_little<std::uint32_t>(footer);
}

bool decode_event(std::string_view payload, Event& event) {
  event.wall_time = 0;
  event.step = 0;
  event.scalars.clear();
  bool whole = true;
  const auto on_value = [&](const WireField& field) {
    if (field.is(summary_value, Wire::bytes) && !decode_usual_value(field.bytes, event.scalars))
      whole &= decode_value(field.bytes, event.scalars);
  };
  const bool framed = for_each_field(payload, [&](const WireField& field) {
    if (field.is(event_wall_time, Wire::fixed64)) event.wall_time = load_little<double>(field.bytes);
    if (field.is(event_step, Wire::varint)) event.step = static_cast<std::int64_t>(field.integer);
    if (field.is(event_summary, Wire::bytes) && !for_each_field(field.bytes, on_value)) whole = false;
  });
  return framed && whole;
}

}  // namespace trainsitter

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/little_endian.hpp"
#include "base/text.hpp"
#include "logs/event_format.hpp"
#include "logs/event_wire.hpp"

namespace trainsitter {
namespace {

using namespace event_wire;

void append_varint(std::string& out, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

std::size_t varint_size(std::uint64_t value) { return (static_cast<std::size_t>(std::bit_width(value | 1)) + 6) / 7; }

void append_key(std::string& out, unsigned number, Wire wire) { out += key_of(number, wire); }

void append_length(std::string& out, unsigned number, std::size_t length) {
  append_key(out, number, Wire::bytes);
  append_varint(out, length);
}

std::string field_of(unsigned number, std::string_view content) {
  std::string bytes;
  append_length(bytes, number, content.size());
  return bytes += content;
}

template <typename AppendContent>
void append_record(std::string& file, double wall_time, AppendContent append_content) {
  const std::size_t header = file.size();
  file.append(event_header_bytes, '\0');
  append_key(file, event_wall_time, Wire::fixed64);
  append_little(file, wall_time);
  append_content();
  const std::uint64_t length = file.size() - header - event_header_bytes;
  std::memcpy(&file[header], &length, sizeof length);
  const std::uint32_t length_checksum = masked_checksum({&file[header], sizeof length});
  std::memcpy(&file[header + sizeof length], &length_checksum, sizeof length_checksum);
  append_little(file, masked_checksum(std::string_view{file}.substr(header + event_header_bytes)));
}

// A huge finite loss must not come back as infinite.
float narrowed(double value) {
  constexpr double largest = std::numeric_limits<float>::max();
  return static_cast<float>(std::isfinite(value) ? std::clamp(value, -largest, largest) : value);
}

}  // namespace

void append_version_record(std::string& file, double wall_time, int version) {
  append_record(file, wall_time,
                [&] { file += field_of(event_file_version, "brain.Event:" + std::to_string(version)); });
}

// The Python loader would heed a restart's own record by dropping the steps of every series, and the machine's count
// seconds. Only in a file of version 1 does it drop by series, when a step is lower than the one before.
void append_replacing_record(std::string& file, double wall_time, std::int64_t step,
                             std::span<const EventScalar> scalars) {
  append_version_record(file, wall_time, 1);
  append_scalar_record(file, wall_time, step + 1, {});
  append_scalar_record(file, wall_time, step, scalars);
  append_version_record(file, wall_time);
}

// The field numbers are those of TensorBoard's plugin_data.proto and summary.proto, and of protobuf's Value.
void append_hyperparameter_record(std::string& file, double wall_time, const Hyperparameters& all) {
  const auto number_of = [](unsigned field, double value) {
    std::string bytes;
    append_key(bytes, field, Wire::fixed64);
    append_little(bytes, value);
    return bytes;
  };
  std::string start = number_of(5, wall_time);
  for (const auto& [name, text] : all) {
    const double number = parse_real(text).value_or(NAN);
    start +=
        field_of(1, field_of(1, name) + field_of(2, std::isfinite(number) ? number_of(2, number) : field_of(3, text)));
  }
  const std::string metadata = field_of(1, field_of(1, "hparams") + field_of(2, field_of(3, start)));
  const std::string value = field_of(value_tag, "_hparams_/session_start_info") + field_of(9, metadata);
  append_record(file, wall_time, [&] { file += field_of(event_summary, field_of(summary_value, value)); });
}

void append_scalar_record(std::string& file, double wall_time, std::int64_t step,
                          std::span<const EventScalar> scalars) {
  const auto value_size = [](const EventScalar& scalar) {
    return 1 + varint_size(scalar.tag.size()) + scalar.tag.size() + 1 + sizeof(float);
  };
  std::size_t summary_size = 0;
  for (const EventScalar& scalar : scalars) summary_size += 1 + varint_size(value_size(scalar)) + value_size(scalar);

  append_record(file, wall_time, [&] {
    append_key(file, event_step, Wire::varint);
    append_varint(file, static_cast<std::uint64_t>(step));
    append_length(file, event_summary, summary_size);
    for (const EventScalar& scalar : scalars) {
      append_length(file, summary_value, value_size(scalar));
      append_length(file, value_tag, scalar.tag.size());
      file += scalar.tag;
      append_key(file, value_simple, Wire::fixed32);
      append_little(file, narrowed(scalar.value));
    }
  });
}

}  // namespace trainsitter

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/setup.hpp"

// TensorBoard's event files: checksummed records, each a protocol buffer. Only scalars are of use here, and decoding
// them in place is several times faster than libprotobuf.
namespace trainsitter {

struct EventScalar {
  std::string_view tag;
  double value;
};

struct Event {
  double wall_time = 0;
  std::int64_t step = 0;
  std::vector<EventScalar> scalars;
};

inline constexpr std::size_t event_header_bytes = 12;  // The length and its checksum.
inline constexpr std::size_t event_footer_bytes = 4;

bool is_event_header(std::string_view bytes);
std::uint64_t event_payload_length(std::string_view header);
bool event_checksum_matches(std::string_view payload, std::string_view footer);

// The tags point into `payload`. Returns false if it is malformed.
bool decode_event(std::string_view payload, Event& event);

void append_version_record(std::string& file, double wall_time, int version = 2);
void append_scalar_record(std::string& file, double wall_time, std::int64_t step, std::span<const EventScalar> scalars);
// The same, and TensorBoard drops what these series, and no others, have from `step` on.
void append_replacing_record(std::string& file, double wall_time, std::int64_t step,
                             std::span<const EventScalar> scalars);
// For TensorBoard's HParams tab.
void append_hyperparameter_record(std::string& file, double wall_time, const Hyperparameters& all);

}  // namespace trainsitter

#include "logs/trackers/wandb_records.hpp"

#include <isa-l/crc.h>

#include <algorithm>
#include <utility>

#include "base/little_endian.hpp"

namespace trainsitter {
namespace {

constexpr std::size_t chunk_header_bytes = 7;  // The checksum, the length and the type.
constexpr char whole_chunk = 1, first_chunk = 2, last_chunk = 4;

}  // namespace

void WandbRecords::feed(std::string_view bytes) {
  partial_ += bytes;
  std::string_view rest = partial_;
  while (!rest.empty() && (skip_ > 0 || read_chunk(rest))) {
    const std::size_t skipped = std::min(skip_, rest.size());
    rest.remove_prefix(skipped);
    offset_ += skipped;
    skip_ -= skipped;
  }
  partial_.erase(0, partial_.size() - rest.size());
}

bool WandbRecords::read_chunk(std::string_view bytes) {
  const std::size_t left_in_block = block_bytes - offset_ % block_bytes;
  if (left_in_block < chunk_header_bytes) {
    skip_ = left_in_block;
    return true;
  }
  if (bytes.size() < chunk_header_bytes) return false;
  const std::size_t length = load_little<std::uint16_t>(bytes, 4);
  const char type = bytes[6];
  if (type < whole_chunk || type > last_chunk || chunk_header_bytes + length > left_in_block) {
    note_damage();
    skip_ = left_in_block;
    return true;
  }
  if (bytes.size() < chunk_header_bytes + length) return false;
  skip_ = chunk_header_bytes + length;
  const auto* const checked = reinterpret_cast<const unsigned char*>(&bytes[6]);
  if (crc32_gzip_refl(0, checked, length + 1) == load_little<std::uint32_t>(bytes)) {
    after_damage_ = false;
    gather(type, bytes.substr(chunk_header_bytes, length));
  } else {
    // If only its content was hit, the next chunk is where its length says. Else the next block is the place to go on.
    if (std::exchange(after_damage_, true)) skip_ = left_in_block;
    note_damage();
  }
  return true;
}

void WandbRecords::gather(char type, std::string_view payload) {
  if (type == whole_chunk || type == first_chunk) {
    found_damage_ |= within_record_;
    within_record_ = type == first_chunk;
    if (type == whole_chunk) return on_record_(payload);
    record_.clear();
  }
  if (!within_record_) return;
  if (record_.size() + payload.size() > max_record_bytes) {
    found_oversized_ = true;
    within_record_ = false;
    return;
  }
  record_ += payload;
  if (type != last_chunk) return;
  within_record_ = false;
  on_record_(std::exchange(record_, {}));
}

void WandbRecords::note_damage() {
  found_damage_ = true;
  within_record_ = false;
}

}  // namespace trainsitter

#pragma once

#include <isa-l/crc.h>

#include <string>
#include <vector>

#include "base/little_endian.hpp"
#include "logs/trackers/wandb_records.hpp"

// Writes what the real library cannot be made to: old forms, chosen times, and chunks at chosen places.
namespace trainsitter {

inline std::string proto_varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes += static_cast<char>(value);
}

inline std::string proto_field(unsigned number, std::uint64_t value) {
  return proto_varint(number << 3) + proto_varint(value);
}

inline std::string proto_field(unsigned number, std::string_view bytes) {
  return (proto_varint(number << 3 | 2) + proto_varint(bytes.size())).append(bytes);
}

inline std::string wandb_file(const std::vector<std::string>& records) {
  constexpr std::size_t block = WandbRecords::block_bytes;
  std::string file = std::string{WandbRecords::magic} + '\0';
  for (std::string_view record : records) {
    for (bool is_first = true; is_first || !record.empty(); is_first = false) {
      if (const std::size_t left = block - file.size() % block; left < 7) file.append(left, '\0');
      const std::string_view piece = record.substr(0, block - file.size() % block - 7);
      record.remove_prefix(piece.size());
      std::string chunk{is_first ? (record.empty() ? '\1' : '\2') : (record.empty() ? '\4' : '\3')};
      chunk += piece;
      append_little(file, crc32_gzip_refl(0, reinterpret_cast<const unsigned char*>(chunk.data()), chunk.size()));
      append_little(file, static_cast<std::uint16_t>(piece.size()));
      file += chunk;
    }
  }
  return file;
}

}  // namespace trainsitter

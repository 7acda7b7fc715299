#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace trainsitter {

// Cuts a .wandb file into records. After a header of its own it is a LevelDB log: blocks of 32 KiB, packed with
// checksummed chunks, of which one or several make a record. A torn chunk waits for its rest.
class WandbRecords {
 public:
  static constexpr std::string_view magic = ":W&B\xE1\xBE";
  static constexpr std::size_t block_bytes = 32768;
  static constexpr std::size_t max_record_bytes = std::size_t{8} << 20;

  explicit WandbRecords(std::function<void(std::string_view)> on_record) : on_record_{std::move(on_record)} {}

  void feed(std::string_view bytes);
  bool is_torn() const { return !partial_.empty() || within_record_; }
  bool ends_with_block() const { return offset_ % block_bytes == 0; }
  bool found_damage() const { return found_damage_; }
  bool found_oversized() const { return found_oversized_; }

 private:
  // Returns false if the chunk at the start of `bytes` is not whole yet.
  bool read_chunk(std::string_view bytes);
  void gather(char type, std::string_view payload);
  void note_damage();

  std::function<void(std::string_view)> on_record_;
  std::string partial_;
  std::uint64_t offset_ = 0;
  std::size_t skip_ = magic.size() + 1;  // And a version.
  std::string record_;
  bool within_record_ = false;
  bool after_damage_ = false;
  bool found_damage_ = false;
  bool found_oversized_ = false;
};

}  // namespace trainsitter

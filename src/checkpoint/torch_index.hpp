#pragma once

#include <string>
#include <vector>

#include "base/text.hpp"
#include "checkpoint/float_scan.hpp"
#include "checkpoint/pickle_walker.hpp"

namespace trainsitter {

inline constexpr std::uint64_t max_pickle_bytes = std::uint64_t{32} << 20;

struct TorchStorage {
  std::string key;
  std::string name;  // Of the first tensor in it, such as "model/fc.weight".
  FloatFormat format = FloatFormat::none;
  std::uint64_t width = 0;  // Of an element; 0 if its type is not known.
  std::uint64_t elements = 0;
  // The bytes that its tensors use.
  std::uint64_t used_begin = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t used_end = 0;

  FloatScan scan() const { return used_end > 0 ? FloatScan{format, used_begin, used_end} : FloatScan{format}; }
};

// What the pickle of a torch.save file says about the storages beside it.
class TorchIndex final : public PickleVisitor {
 public:
  explicit TorchIndex(Facts& facts) : facts_{facts} {}

  void on_persistent_id(std::span<const PickleValue> id) override;
  void on_call(std::string_view function, std::span<const PickleValue> arguments) override;
  void on_item(const PickleValue& key, const PickleValue& value, std::size_t persistent_end) override;

  const std::vector<TorchStorage>& storages() const { return storages_; }
  const TorchStorage* find(std::string_view key) const;

 private:
  struct Mention {
    std::size_t storage;  // Counted from 1; 0 for an id that names no storage.
    bool is_first;
  };

  void take_number(std::string_view key, std::int64_t number);

  Facts& facts_;
  bool has_fewer_savers_ = false;
  std::vector<TorchStorage> storages_;
  StringMap<std::size_t> places_;
  std::vector<Mention> mentions_;  // One for each persistent id.
  std::size_t naming_left_ = 1 << 22;
};

}  // namespace trainsitter

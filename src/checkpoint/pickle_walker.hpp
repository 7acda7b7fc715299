#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace trainsitter {

// As much of a pickled value as is needed here. Its text points into the pickle.
struct PickleValue {
  enum class Kind : std::uint8_t { other, integer, text, global, tuple, persistent };

  Kind kind = Kind::other;
  std::int64_t integer = 0;  // For a persistent id, its number among them.
  std::string_view text;     // For a global, its name without the module.
  std::shared_ptr<const std::vector<PickleValue>> items;
  std::uint8_t nesting = 0;
  std::size_t persistent_before = 0;  // How many persistent ids came before it.

  std::span<const PickleValue> elements() const { return items ? std::span{*items} : std::span<const PickleValue>{}; }
};

// Hears of what a pickle holds, which is never run.
class PickleVisitor {
 public:
  virtual ~PickleVisitor() = default;
  // Booleans then come as integers, and short lists as tuples.
  virtual bool wants_plain_values() const { return false; }
  virtual void on_persistent_id(std::span<const PickleValue> /*id*/) {}
  virtual void on_call(std::string_view /*function*/, std::span<const PickleValue> /*arguments*/) {}
  virtual void on_list_element(const PickleValue& /*value*/) {}
  // The value holds the persistent ids from `key.persistent_before` up to `persistent_end`.
  virtual void on_item(const PickleValue& /*key*/, const PickleValue& /*value*/, std::size_t /*persistent_end*/) {}
};

// Steps through a pickle's instructions and executes none: nothing is imported, called or built. Returns its length,
// or nothing if it is malformed or cut short.
std::optional<std::size_t> walk_pickle(std::string_view bytes, PickleVisitor& visitor);

}  // namespace trainsitter

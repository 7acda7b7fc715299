#include "checkpoint/pickle_walker.hpp"

#include <algorithm>
#include <cstring>
#include <deque>

namespace trainsitter {
namespace {

class PickleWalker {
 public:
  PickleWalker(std::string_view bytes, PickleVisitor& visitor)
      : rest_{bytes}, visitor_{visitor}, is_plain_{visitor.wants_plain_values()} {}

  // Returns how many bytes follow the pickle.
  std::optional<std::size_t> run() {
    constexpr std::size_t deepest = 1 << 19;
    while (!failed_ && stack_.size() < deepest && marks_.size() < deepest) {
      const auto code = static_cast<unsigned char>(number(1));
      if (code == '.' && !failed_) return rest_.size();
      failed_ |= !push_constant(code) && !use_memo(code) && !combine(code);
    }
    return std::nullopt;
  }

 private:
  using Kind = PickleValue::Kind;

  struct Memo {
    std::string_view text;
    std::uint32_t place;
    Kind kind;
  };

  std::string_view take(std::uint64_t count) {
    failed_ |= count > rest_.size();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::uint64_t number(std::size_t bytes) {
    const std::string_view taken = take(bytes);
    std::uint64_t value = 0;
    std::memcpy(&value, taken.begin(), std::min(taken.size(), sizeof value));
    return value;
  }

  std::string_view line() {
    const std::string_view taken = take(rest_.find('\n'));
    take(1);
    return taken;
  }

  bool push(PickleValue value) {
    value.persistent_before = persistent_ids_;
    stack_.push_back(std::move(value));
    return true;
  }

  bool push_integer(std::uint64_t value) {
    return push({.kind = Kind::integer, .integer = static_cast<std::int64_t>(value)});
  }
  bool push_text(std::size_t length_bytes) { return push({.kind = Kind::text, .text = take(number(length_bytes))}); }
  bool push_skipped(std::uint64_t length) { return take(length), push({}); }

  std::vector<PickleValue> pop(std::size_t count) {
    failed_ |= count > stack_.size();
    if (failed_) return std::vector<PickleValue>(std::min<std::size_t>(count, 3));
    std::vector<PickleValue> values(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return values;
  }

  std::vector<PickleValue> pop_to_mark() {
    failed_ |= marks_.empty() || marks_.back() > stack_.size();
    if (failed_) return {};
    const std::size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return pop(count);
  }

  // clang-format off
  bool push_constant(unsigned char code) {
    switch (code) {
      case 'K': return push_integer(number(1));                                                  // BININT1
      case 'M': return push_integer(number(2));                                                  // BININT2
      case 'J': return push_integer(static_cast<std::int32_t>(number(4)));                       // BININT
      case 0x8A: return push_integer(number(number(1)));                                         // LONG1
      case 'U': case 0x8C: return push_text(1);                                                  // short strings
      case 'T': case 'X': return push_text(4);                                                   // strings
      case 0x8D: return push_text(8);                                                            // BINUNICODE8
      case 'C': return push_skipped(number(1));                                                  // SHORT_BINBYTES
      case 'B': case 0x8B: return push_skipped(number(4));                                       // BINBYTES, LONG4
      case 0x8E: case 0x96: return push_skipped(number(8));                                      // long bytes
      case 'G': return push_skipped(8);                                                          // BINFLOAT
      case 'I': case 'L': case 'F': case 'S': case 'V': case 'P': return line(), push({});       // values as text
      case 'N': case ']': case '}': case 0x8F: return push({});                                  // None, empties
      case 0x88: case 0x89: return is_plain_ ? push_integer(code == 0x88 ? 1 : 0) : push({});    // booleans
      case ')': return push({.kind = Kind::tuple});                                              // EMPTY_TUPLE
      case 'c': return line(), push({.kind = Kind::global, .text = line()});                     // GLOBAL
      case 0x80: return take(1), true;                                                           // PROTO
      case 0x95: return take(8), true;                                                           // FRAME
      case '(': return marks_.push_back(stack_.size()), true;                                    // MARK
      default: return false;
    }
  }

  bool use_memo(unsigned char code) {
    switch (code) {
      case 'q': return remember(number(1));          // BINPUT
      case 'r': return remember(number(4));          // LONG_BINPUT
      case 0x94: return remember(memoised_++);       // MEMOIZE
      case 'h': return recall(number(1));            // BINGET
      case 'j': return recall(number(4));            // LONG_BINGET
      default: return false;
    }
  }

  bool combine(unsigned char code) {
    switch (code) {
      case 0x85: case 0x86: case 0x87: return push_tuple(pop(code - 0x84));                      // TUPLE1 to TUPLE3
      case 't': return push_tuple(pop_to_mark());                                                // TUPLE
      case 's': return set_items(pop(2));                                                        // SETITEM
      case 'u': return set_items(pop_to_mark());                                                 // SETITEMS
      case 'a': return append(pop(1));                                                           // APPEND
      case 'e': return append(pop_to_mark());                                                    // APPENDS
      case 'R': case 0x81: return call(pop(2));                                                  // REDUCE, NEWOBJ
      case 0x92: return call(pop(3));                                                            // NEWOBJ_EX
      case 'Q': return push_persistent(pop(1)[0]);                                               // BINPERSID
      case 0x93: return push({.kind = Kind::global, .text = pop(2)[1].text});                    // STACK_GLOBAL
      case 'b': case '0': return pop(1), true;                                                   // BUILD, POP
      case '1': case 0x90: return pop_to_mark(), true;                                           // POP_MARK, ADDITEMS
      case 'l': case 'd': case 'o': case 0x91: return pop_to_mark(), push({});                   // whole containers
      default: return false;
    }
  }
  // clang-format on

  // Names are what is used again. Tuples would take most of the memory.
  bool remember(std::uint64_t place) {
    constexpr std::size_t most = 1 << 22;
    if (stack_.empty()) return false;
    const PickleValue& top = stack_.back();
    const bool is_next = memo_.empty() || place > memo_.back().place;
    if ((top.kind == Kind::text || top.kind == Kind::global) && is_next && memo_.size() < most)
      memo_.push_back({top.text, static_cast<std::uint32_t>(place), top.kind});
    return true;
  }

  bool recall(std::uint64_t place) {
    const auto found = std::ranges::lower_bound(memo_, place, {}, &Memo::place);
    return push(found == memo_.end() || found->place != place ? PickleValue{}
                                                              : PickleValue{.kind = found->kind, .text = found->text});
  }

  bool push_tuple(std::vector<PickleValue> items) {
    // Enough for a tensor's arguments, and too little to exhaust memory or the stack.
    constexpr std::size_t longest = 16;
    constexpr int most_nested = 3;
    int nesting = 1;
    for (const PickleValue& item : items) nesting = std::max(nesting, item.nesting + 1);
    if (items.size() > longest || nesting > most_nested) return push({});
    return push({.kind = Kind::tuple,
                 .items = std::make_shared<const std::vector<PickleValue>>(std::move(items)),
                 .nesting = static_cast<std::uint8_t>(nesting)});
  }

  bool set_items(const std::vector<PickleValue>& pairs) {
    for (std::size_t at = 0; at + 1 < pairs.size(); at += 2) {
      visitor_.on_item(pairs[at], pairs[at + 1],
                       at + 2 < pairs.size() ? pairs[at + 2].persistent_before : persistent_ids_);
    }
    return true;
  }

  bool append(const std::vector<PickleValue>& values) {
    for (const PickleValue& value : values) visitor_.on_list_element(value);
    return !is_plain_ || (pop(1), push_tuple(values));
  }

  bool call(const std::vector<PickleValue>& parts) {
    visitor_.on_call(parts[0].text, parts[1].elements());
    return push({});
  }

  bool push_persistent(const PickleValue& id) {
    visitor_.on_persistent_id(id.elements());
    return push({.kind = Kind::persistent, .integer = static_cast<std::int64_t>(persistent_ids_++)});
  }

  std::string_view rest_;
  PickleVisitor& visitor_;
  bool is_plain_;
  bool failed_ = false;
  std::vector<PickleValue> stack_;
  std::vector<std::size_t> marks_;
  std::deque<Memo> memo_;  // By rising place, as picklers number them.
  std::uint64_t memoised_ = 0;
  std::size_t persistent_ids_ = 0;
};

}  // namespace

std::optional<std::size_t> walk_pickle(std::string_view bytes, PickleVisitor& visitor) {
  const auto left = PickleWalker{bytes, visitor}.run();
  return left ? std::optional{bytes.size() - *left} : std::nullopt;
}

}  // namespace trainsitter

#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "model/checkpoint.hpp"

namespace trainsitter {

enum class Depth : std::uint8_t { structure, contents };

struct Inspection {
  Depth depth = Depth::contents;
  // Told of each piece read. Returning false abandons the work.
  std::function<bool(std::size_t bytes)> on_read = [](std::size_t) { return true; };
};

// From least to worst.
enum class Flaw : std::uint8_t {
  unreadable,  // Says nothing about the checkpoint itself.
  missing,
  cut_short,  // As a file is while it is being written.
  damaged,
  not_finite,  // It is whole, and its weights are NaN.
};

struct Fault {
  Flaw flaw;
  std::string reason;
};

template <typename T = void>
using Checked = std::expected<T, Fault>;

template <typename... Arguments>
[[nodiscard]] std::unexpected<Fault> fault(Flaw flaw, fmt::format_string<Arguments...> format,
                                           Arguments&&... arguments) {
  return std::unexpected(Fault{flaw, fmt::format(format, std::forward<Arguments>(arguments)...)});
}

// What is learnt of a file or a checkpoint on the way.
struct Facts {
  bool verified = false;                 // Something in it could be checked.
  std::optional<std::string> unchecked;  // Why something that matters could not.
  bool has_checksums = false;
  bool has_scanned_weights = false;
  bool has_optimizer = false;
  bool has_parameters = false;  // Tensors that are named as a model's are.
  bool has_index = false;       // A pickle of torch.save's, which names what it holds.
  bool is_of_unknown_format = false;
  bool is_committed = false;             // Its framework's marker or tracker says that the save is over.
  std::size_t tensor_names = 0;          // A hash, the same for every save of one model.
  std::optional<std::int64_t> step;      // As it has stored it.
  std::uint64_t counters = 0;            // The sum of its steps and epochs under any usual name, or 0.
  bool lacks_weights = false;            // It is a folder with nothing in it that could be weights.
  std::int64_t data_parallel_ranks = 0;  // As DeepSpeed has.
  std::vector<std::string> remarks;
  std::vector<std::string> best_names;  // The checkpoints that it calls the best.

  void remark(std::string text) {
    constexpr std::size_t most = 3;
    if (remarks.size() < most) remarks.push_back(std::move(text));
  }
};

// A stretch of an open file.
class FileSpan {
 public:
  FileSpan(int fd, std::uint64_t offset, std::uint64_t size) : fd_{fd}, offset_{offset}, size_{size} {}

  std::uint64_t size() const { return size_; }
  bool holds(std::uint64_t offset, std::uint64_t size) const { return offset <= size_ && size <= size_ - offset; }
  // It must hold that part.
  FileSpan part(std::uint64_t offset, std::uint64_t size) const { return {fd_, offset_ + offset, size}; }

  Checked<std::string> read(std::uint64_t offset, std::uint64_t size) const;
  // In pieces that fit the CPU's cache, and that divide no number.
  Checked<> stream(const Inspection& inspection, const std::function<void(std::string_view)>& on_piece) const;

 private:
  Checked<> fill(std::span<char> buffer, std::uint64_t offset) const;

  int fd_;
  std::uint64_t offset_;
  std::uint64_t size_;
};

}  // namespace trainsitter

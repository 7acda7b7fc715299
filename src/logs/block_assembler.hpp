#pragma once

#include <span>

#include "logs/layout_cache.hpp"

namespace trainsitter {

// What a line of one name and one value adds to a block.
struct BlockLine {
  std::uint32_t id = 0;
  RecordOutline outline;
  std::string name;
  bool is_counter = false;
  bool is_boxed = false;
  std::size_t times_alone = 0;  // In a row.

  // Nothing if the line is more than that, or may as well be a message.
  static std::optional<BlockLine> of(std::string_view skeleton, RecordOutline outline, const Layout& layout);
};

// Joins lines of one field each, as in a box or a list, into one record. It ends at a line of another kind, or where a
// name comes again.
class BlockAssembler {
 public:
  explicit BlockAssembler(Interpreter& interpreter) : interpreter_{interpreter}, layouts_{interpreter} {}

  // `line` and `alone`, its own layout, must last until the block is closed.
  void take(BlockLine& line, Layout& alone, std::span<const double> values, std::optional<int> rank);
  // Returns whether it is the heading of a group in a box, as Stable-Baselines3's "| rollout/ | |".
  bool take_other_line(std::string_view line);
  void note_heading(const Layout& layout);

  void close() {
    if (is_busy_) release();
  }
  // The job has paused, perhaps within a block.
  void settle();
  void forget_lines();

 private:
  struct Member {
    BlockLine* line;
    Layout* alone;
    std::string group;
    Slot first_slot;
  };

  bool is_heading(const BlockLine& line) const;
  void release();
  RecordOutline outline() const;

  Interpreter& interpreter_;
  LayoutCache layouts_;
  bool is_busy_ = false;
  std::vector<Member> members_;
  StringMap<bool> names_;
  std::vector<double> values_;
  std::string key_;
  std::string last_key_;
  std::string group_;
  std::optional<int> rank_;
  bool is_validation_ = false;
  bool has_loss_ = false;
  bool has_heading_ = false;  // A counter has come since the last loss.
  BlockLine* passed_alone_ = nullptr;
};

}  // namespace trainsitter

#pragma once

#include "checkpoint/checkpoint_index.hpp"
#include "checkpoint/spare.hpp"

namespace trainsitter {

// With the files that were saved beside it, such as a generator's discriminator. Nothing while one of them is not good.
std::optional<Checkpoint> whole_save(const CheckpointIndex& index, CheckpointPlace place);

// Sees to it that a job with only one good checkpoint has a spare of it.
class SpareKeeper {
 public:
  SpareKeeper(Path run_folder, std::optional<Spare> earlier);

  struct Situation {
    const CheckpointIndex& index;
    std::optional<CheckpointPlace> chosen;  // It has been read whole.
    std::span<const CheckpointReport> current;
    std::uint64_t room = 0;
    bool is_pinned = false;  // The loss is in trouble, so a newer checkpoint may be a worse one.
    std::function<bool()> goes_on;
  };

  // Returns why there is no spare, the first time that one is needed and cannot be had.
  std::optional<std::string> tend(const Situation& situation);
  const std::optional<Spare>& spare() const { return spare_; }
  const std::optional<CheckpointReport>& report() const { return report_; }

 private:
  bool is_replaced_whole(const Checkpoint& checkpoint) const;
  void drop();

  Path run_folder_;
  std::optional<Spare> spare_;
  std::optional<CheckpointReport> report_;
  std::optional<Checkpoint> last_tried_;
  bool has_told_ = false;
};

// Nothing unless it is sound.
std::optional<CheckpointReport> examine_spare(const Spare& spare, const Inspection& inspection);

}  // namespace trainsitter

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace trainsitter {

struct CheckpointName {
  std::int64_t step = 0;
  bool counts_epochs = false;
  bool counts_saves = false;
  std::int64_t epoch = 0;           // If it has both.
  bool steps_start_again = false;   // With each epoch, as only its series shows.
  bool is_bare = false;             // No word says what the number counts.
  bool follows_other_word = false;  // "model_subject_7.pt"
  bool may_be_setting = false;      // "model_warmup_steps_100.pt"
  std::string series;               // The name with its numbers blanked, which all of one series share.
  bool temporary = false;           // It is renamed when it is complete.
  bool only_digits = false;
  bool says_what_it_is = false;  // With a word such as "step", "ckpt" or "model", which "graph_7.pt" lacks.
  bool of_one_rank = false;      // "ckpt_step500_rank1.pt"
  std::vector<std::pair<std::string, double>> metrics;  // "loss" and 0.31 of "epoch=3-val_loss=0.31.ckpt".

  std::pair<std::int64_t, std::int64_t> order() const { return {epoch, step}; }
};

// Nothing unless the number in the name counts steps or epochs, and not ranks, shards, seeds or layers.
std::optional<CheckpointName> parse_checkpoint_name(std::string_view name, bool is_folder);

}  // namespace trainsitter

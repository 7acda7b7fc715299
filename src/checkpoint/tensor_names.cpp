#include "checkpoint/tensor_names.hpp"

#include "base/text.hpp"
#include "checkpoint/file_names.hpp"

namespace trainsitter {
namespace {

std::string_view last_key(std::string_view name) { return name.substr(name.find_last_of("./") + 1); }

bool is_parameter(std::string_view name) {
  const std::string_view key = last_key(name);
  return is_one_of(key, {"weight", "bias", "kernel"}) || key.starts_with("weight_") || key.starts_with("bias_") ||
         key.ends_with("_proj_weight") || key.ends_with("_proj_bias");
}

bool has_any_word(std::string_view name, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words_in_name(name), [&](const std::string& word) { return is_one_of(word, words); });
}

}  // namespace

bool is_score(std::string_view name) {
  return !is_parameter(name) &&
         has_any_word(name, {"callbacks", "loops", "hyper",      "metric", "metrics", "history", "loss",
                             "losses",    "score", "scores",     "best",   "stats",   "acc",     "accuracy",
                             "auc",       "auroc", "dice",       "psnr",   "ssim",    "iou",     "miou",
                             "val",       "valid", "validation", "eval",   "reward",  "min",     "max"});
}

bool is_weight_or_moment(std::string_view name, std::string_view file) {
  // Megatron's flat buffers have padding that is never written to.
  if (file == "distrib_optim" || contains_any(name, {"gbuf_idx", "optimizer.distributed"})) return false;
  if (is_parameter(name) || is_one_of(last_key(name), {"exp_avg", "exp_avg_sq", "momentum_buffer", "square_avg"}) ||
      name.contains("fp32_"))
    return true;
  const std::string_view group = name.substr(0, name.find_first_of("./"));
  const bool is_in_model =
      group.size() < name.size() &&
      (group.contains("state_dict") || has_any_word(group, {"model", "module", "net", "network", "params", "weights"}));
  return is_in_model && !names_training_state(group) && !is_score(name.substr(group.size()));
}

}  // namespace trainsitter

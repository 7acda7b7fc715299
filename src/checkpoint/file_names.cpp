#include "checkpoint/file_names.hpp"

#include "base/text.hpp"
#include "checkpoint/conventions.hpp"

namespace trainsitter {
namespace {

using Words = std::initializer_list<std::string_view>;

const Words of_by_products = {"best",    "ema",      "swa",    "avg",  "average",   "averaged",  "export",
                              "exports", "exported", "merged", "onnx", "quantized", "pretrained"};
const Words of_checkpoints = {"model",       "models", "weights",  "net",   "ckpt", "ckpts", "checkpoint",
                              "checkpoints", "chkpt",  "snapshot", "state", "last", "latest"};

bool has_word(std::string_view name, Words wanted) {
  return std::ranges::any_of(words_in_name(name), [&](const std::string& word) { return is_one_of(word, wanted); });
}

}  // namespace

std::vector<std::string> words_in_name(std::string_view name) {
  std::vector<std::string> words;
  for (char before = ' '; const char c : name) {
    if (is_letter(c) && (!is_letter(before) || (is_upper(c) && is_lower(before)))) words.emplace_back();
    if (is_letter(c)) words.back() += to_lower(c);
    before = c;
  }
  return words;
}

bool is_state_file(std::string_view name) {
  const std::size_t dot = name.rfind('.');
  if (dot == std::string_view::npos || dot == 0) return false;
  // Stable-Baselines3's; any other zip is likely someone's archive.
  return name.ends_with(".pth.tar") || name.ends_with("_steps.zip") ||
         (name.ends_with(".tar") && names_checkpoint(name)) ||
         is_one_of(lowercase(name.substr(dot)), {".pt", ".pth", ".ckpt", ".bin", ".safetensors", ".keras", ".h5",
                                                 ".hdf5", ".pkl", ".npz", ".msgpack", ".pdparams"});
}

bool is_shard_index(std::string_view name) { return name.ends_with(".index.json") || name.ends_with(".weights.json"); }

bool names_optimizer(std::string_view path) {
  if (has_word(path, {"optimizer", "optimizers", "optimiser", "optim"})) return true;
  // OPT is a model too.
  const std::vector<std::string> words = words_in_name(path.substr(0, path.find('.')));
  return contains(words, "opt") && (contains(words, "state") || std::ranges::all_of(words, [](const std::string& word) {
                                      return is_one_of(word, {"opt", "step", "iter", "epoch", "rank"});
                                    }));
}

bool names_random_state(std::string_view path) { return has_word(path, {"rng"}) || path.contains("random_state"); }

bool names_training_state(std::string_view path) {
  return names_optimizer(path) || names_random_state(path) || has_word(path, {"scheduler", "scaler"}) ||
         std::ranges::any_of(all_conventions(), [&](const Convention& row) { return matches(row.companions, path); });
}

bool names_last(std::string_view name) { return has_word(name, {"last", "latest", "current"}) && !names_best(name); }
bool names_best(std::string_view name) { return has_word(name, {"best"}); }

bool names_by_product(std::string_view name) {
  // In "avg_loss_0.6" it is a figure that is averaged.
  const bool has_figure = has_word(name, {"loss", "acc", "reward", "return", "score"});
  return std::ranges::any_of(words_in_name(name), [&](const std::string& word) {
    return is_one_of(word, of_by_products) && !(has_figure && is_one_of(word, {"avg", "average"}));
  });
}

bool names_checkpoint(std::string_view name) { return has_word(name, of_checkpoints); }

bool names_folder_of_by_products(std::string_view name) {
  return names_by_product(name) && std::ranges::all_of(words_in_name(name), [](const std::string& word) {
           return is_one_of(word, of_by_products) || is_one_of(word, of_checkpoints);
         });
}

}  // namespace trainsitter

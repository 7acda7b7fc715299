#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// What the words in a name say of a file or folder. Only whole words count, so "upscaler" is no scaler.
namespace trainsitter {

// In lower case, parted by anything but letters, and before a capital that follows a small letter.
std::vector<std::string> words_in_name(std::string_view name);

// By its extension: weights, or other state that a trainer saves with them.
bool is_state_file(std::string_view name);
// "model.safetensors.index.json", or Keras's "model.weights.json".
bool is_shard_index(std::string_view name);

bool names_optimizer(std::string_view path);
// The optimizer's files, and those that are left out with it when only the model is saved.
bool names_training_state(std::string_view path);
bool names_random_state(std::string_view path);
// "last", "latest" and the like.
bool names_last(std::string_view name);
bool names_best(std::string_view name);
// The best, a moving average or an export: something kept beside what a job resumes from.
bool names_by_product(std::string_view name);
// The same for a folder above checkpoints, whose name must say nothing else.
bool names_folder_of_by_products(std::string_view name);
// "model", "checkpoint" and the like.
bool names_checkpoint(std::string_view name);

}  // namespace trainsitter

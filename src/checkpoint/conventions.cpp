#include "checkpoint/conventions.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <memory>

namespace trainsitter {
namespace {

constexpr Tracker of_megatron{"latest_checkpointed_iteration.txt"};

// clang-format off
constexpr Convention conventions[] = {
  {.framework = "Transformers", .names = R"(.*checkpoint-\d+)", .sign = R"(training_args\.bin|trainer_state\.json)",
   .marker = R"(trainer_state\.json)", .step_file = "trainer_state.json", .step_key = "global_step",
   .example = "checkpoint-500 config.json model.safetensors training_args.bin optimizer.pt scheduler.pt trainer_state.json"},
  {.framework = "accelerate", .sign = R"(random_states_\d+\.pkl)", .marker = R"(random_states_\d+\.pkl)",
   .example = "checkpoint_500 model.safetensors optimizer.bin random_states_0.pkl"},
  {.framework = "DeepSpeed", .names = R"(global_step\d+)", .tracker = {"latest", true}, .step_key = "global_steps",
   .example = "global_step500 mp_rank_00_model_states.pt zero_pp_rank_0_mp_rank_00_optim_states.pt"},
  {.framework = "Lightning", .names = R"(.*\.ckpt)", .step_key = "global_step",
   .example = "epoch=3-step=500.ckpt"},
  {.framework = "Lightning on Slurm", .names = R"(hpc_ckpt_\d+\.ckpt)", .step_key = "global_step", .counts_saves = true,
   .example = "hpc_ckpt_500.ckpt"},
  {.framework = "Lightning with DeepSpeed", .names = R"(.*\.ckpt)", .sign = R"(checkpoint/.*_states\.pt)",
   .marker = "latest", .step_key = "global_step",
   .example = "step=500.ckpt checkpoint/mp_rank_00_model_states.pt checkpoint/zero_pp_rank_0_mp_rank_00_optim_states.pt zero_to_fp32.py latest"},
  {.framework = "Megatron", .names = R"(iter_\d{7,})", .tracker = of_megatron, .step_key = "iteration",
   .example = "iter_0000500 mp_rank_00/model_optim_rng.pt"},
  {.framework = "verl", .names = R"(global_step_\d+)", .tracker = of_megatron,
   .example = "global_step_500 actor/model_world_size_1_rank_0.pt actor/optim_world_size_1_rank_0.pt data.pt"},
  {.framework = "torch distributed", .sign = R"([^/]*\.distcp|\.metadata)", .marker = R"((__\d+)?\.metadata)",
   .example = "step-500 __0_0.distcp .metadata"},
  {.framework = "Orbax", .sign = R"(_CHECKPOINT_METADATA|commit_success\.txt|.*(ocdbt.*|/\.zarray))",
   .marker = R"(_CHECKPOINT_METADATA|commit_success\.txt|metadata\.json)", .unfinished = R"((?s).*"commit_timestamp_nsecs":\s*null.*)",
   .example = "500 default/manifest.ocdbt default/d/0a _CHECKPOINT_METADATA"},
  {.framework = "Keras", .names = R"(.*\.(keras|h5|hdf5))",
   .example = "model_step500.keras"},
  {.framework = "Stable-Baselines3", .names = R"(.*_\d+_steps\.zip)", .companions = R"(.*_(replay_buffer|vecnormalize)_\d+_steps\.pkl)",
   .example = "rl_model_500_steps.zip"},
};
// clang-format on

}  // namespace

std::span<const Convention> all_conventions() { return conventions; }

bool matches(std::string_view pattern, std::string_view name) {
  static const auto compiled = [] {
    std::map<std::string_view, std::unique_ptr<RE2>> all;
    for (const Convention& row : conventions) {
      for (const std::string_view one : {row.names, row.sign, row.marker, row.unfinished, row.companions}) {
        if (!one.empty()) all[one] = std::make_unique<RE2>(std::string{one}, RE2::Latin1);
      }
    }
    return all;
  }();
  return !pattern.empty() && RE2::FullMatch({name.data(), name.size()}, *compiled.at(pattern));
}

std::vector<const Convention*> conventions_of(std::string_view name, std::span<const std::string_view> files) {
  std::vector<const Convention*> found;
  for (const Convention& row : conventions) {
    const auto is_sign = [&](std::string_view file) { return matches(row.sign, file); };
    if ((row.names.empty() || matches(row.names, name)) && (row.sign.empty() || std::ranges::any_of(files, is_sign)))
      found.push_back(&row);
  }
  return found;
}

}  // namespace trainsitter

#include "judge/why/step_phases.hpp"

#include <re2/re2.h>

#include <ranges>

#include "base/text.hpp"

namespace trainsitter {
namespace {

// An empty function is any.
struct PhaseMark {
  std::string_view file;
  std::string_view function;
  StepPhase phase;
};

constexpr PhaseMark phase_marks[] = {
    {"/torch/utils/data/", "", StepPhase::data},
    {"/accelerate/data_loader.py", "", StepPhase::data},
    {"/loops/fetchers.py", "", StepPhase::data},
    {"/torch/nn/modules/module.py", "_call_impl", StepPhase::forward},
    {"/torch/_tensor.py", "backward", StepPhase::backward},
    {"/torch/autograd/__init__.py", "", StepPhase::backward},
    {"/torch/optim/", "", StepPhase::optimizer},
    {"/torch/nn/utils/clip_grad.py", "", StepPhase::optimizer},
    {"/amp/grad_scaler.py", "", StepPhase::optimizer},
    {"/deepspeed/runtime/engine.py", "step", StepPhase::optimizer},
    {"/torch/distributed/distributed_c10d.py", "", StepPhase::communication},
    {"/torch/serialization.py", "save", StepPhase::saving},
    {"/safetensors/", "save_file", StepPhase::saving},
    {"/torch/distributed/checkpoint/", "", StepPhase::saving},
    {"/loops/evaluation_loop.py", "", StepPhase::evaluation},
};

std::optional<StepPhase> marked_phase(const Frame& frame) {
  for (const auto& [file, function, phase] : phase_marks) {
    if (frame.file.contains(file) && (function.empty() || bare_name(frame.function) == function)) return phase;
  }
  return std::nullopt;
}

std::optional<StepPhase> named_phase(const Frame& frame) {
  static const RE2 names{
      "_*(?:(save(?:_(?:model|state|checkpoint|ckpt|snapshot|pretrained|weights)\\w*)?)|"
      "((?:run_|do_)?(?:eval|evaluate|evaluation|validate|validation|valid|val|test)"
      "(?:_(?:model|loop|step|epoch|one_epoch|fn|policy))?|estimate_loss)|"
      "((?:get|next|load|fetch|make|sample)_batch\\w*)|(forward|compute_loss))"};
  constexpr StepPhase phases[] = {StepPhase::saving, StepPhase::evaluation, StepPhase::data, StepPhase::forward};
  const std::string_view name = bare_name(frame.function);
  re2::StringPiece groups[std::size(phases) + 1];
  if (!names.Match({name.data(), name.size()}, 0, name.size(), RE2::ANCHOR_BOTH, groups, std::size(groups)))
    return std::nullopt;
  return phases[std::find_if(groups + 1, std::end(groups), [](const auto& one) { return !one.empty(); }) - groups - 1];
}

bool is_of_framework(const Frame& frame) {
  return !frame.file.contains("/tensorboard/") &&
         contains_any(frame.file, {"/torch/", "/torchinductor_", "/transformers/trainer", "lightning/", "/keras/",
                                   "/tensorflow/", "/jax/", "/deepspeed/", "/accelerate/", "/stable_baselines3/"});
}

// These let go of the GIL for much of their work.
bool is_of_host_library(const Frame& frame) {
  return contains_any(frame.file, {"/numpy/", "/scipy/", "/sklearn/", "/pandas/", "/PIL/", "/matplotlib/", "/gzip.py",
                                   "/zipfile", "/shutil.py", "/subprocess.py", "/http/client.py"});
}

bool is_one_off(const Frame* frame) {
  return frame->file.starts_with("<frozen importlib") || frame->file.ends_with("/torch/_dynamo/convert_frame.py") ||
         frame->file.ends_with("/torch/_inductor/compile_fx.py");
}

std::vector<const Frame*> frames_of(const StackRecording& recording, const SampledStack& stack) {
  std::vector<const Frame*> frames;
  for (const std::uint32_t place : stack.frames) {
    const Frame& frame = recording.frames[place];
    // A forked worker still has the frames of its parent.
    if (bare_name(frame.function) == "_worker_loop") frames.clear();
    // A comprehension's time is that of the line that it is written in.
    const bool is_inline = is_one_of(bare_name(frame.function), {"<genexpr>", "<listcomp>", "<dictcomp>", "<setcomp>"});
    if (!is_inline || frames.empty() || frames.back()->file != frame.file) frames.push_back(&frame);
  }
  return frames;
}

}  // namespace

StackReader::StackReader(std::span<const StackRecording* const> recordings) {
  for (const StackRecording* const recording : recordings) {
    for (const SampledStack& stack : recording->stacks) {
      bool learns = false;
      for (const std::uint32_t place : stack.frames | std::views::reverse) {
        const Frame& frame = recording->frames[place];
        if (learns) loop_functions_.emplace(frame.file, frame.function);
        if (learns) loop_lines_.emplace(frame.file, frame.line);
        learns = learns || marked_phase(frame) == StepPhase::backward || marked_phase(frame) == StepPhase::optimizer;
      }
    }
  }
}

StepPhase StackReader::phase_of(std::span<const Frame* const> frames) const {
  using enum StepPhase;
  StepPhase phase = other;
  for (const Frame* const frame : frames) {
    const auto marked = marked_phase(*frame);
    auto inner = marked;
    if (!inner && phase == other && !loop_functions_.contains({frame->file, frame->function}))
      inner = named_phase(*frame);
    if (!inner) continue;
    // All that happens inside these belongs to them. But a function that makes a batch may do so with the model.
    if (marked == data || inner == saving || inner == evaluation) return *inner;
    // An optimizer may call the whole step, and a backward pass may repeat the forward one.
    if (phase != backward || inner != forward) phase = *inner;
  }
  return phase;
}

StackMeaning StackReader::meaning_of(const StackRecording& recording, const SampledStack& stack) const {
  const std::vector<const Frame*> frames = frames_of(recording, stack);
  // A job that is started by an import is inside that for good.
  const auto imports = [&](const Frame* frame) {
    return is_one_off(frame) && !loop_functions_.contains({frame->file, frame->function});
  };
  StackMeaning meaning{.phase = phase_of(frames), .is_one_off = std::ranges::any_of(frames, imports)};
  for (const Frame* const frame : frames | std::views::reverse) {
    meaning.waits_for_workers |= bare_name(frame->function) == "_try_get_data";
    if (meaning.own != nullptr) continue;
    if (!is_library_file(frame->file)) {
      meaning.own = frame;
      meaning.is_in_framework |= loop_lines_.contains({frame->file, frame->line});
      continue;
    }
    if (!is_plumbing(*frame)) meaning.called = frame;
    meaning.is_in_framework = is_of_framework(*frame);
    meaning.is_in_host_library |= is_of_host_library(*frame);
  }
  return meaning;
}

}  // namespace trainsitter

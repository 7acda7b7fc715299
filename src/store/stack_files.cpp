#include "store/stack_files.hpp"

#include "model/json_fields.hpp"

namespace trainsitter {

void list_fields(Frame& frame, auto field) {
  field("function", frame.function);
  field("file", frame.file);
  field("line", frame.line);
}

void list_fields(SampledStack& stack, auto field) {
  field("frames", stack.frames);
  field("count", stack.count);
}

void list_fields(StackRecording& recording, auto field) {
  field("began", recording.began);
  field("seconds", recording.length);
  field("rank", recording.rank);
  field("is_worker", recording.is_worker);
  field("has_torch", recording.has_torch);
  field("steps", recording.steps);
  field("active_share", recording.active_share);
  field("frames", recording.frames);
  field("stacks", recording.stacks);
  field("with_gil", recording.with_gil);
}

void list_fields(StackSamples& samples, auto field) {
  field("recordings", samples.recordings);
  field("trouble", samples.trouble);
}

Result<> write_stack_samples(const Path& folder, const StackSamples& samples) {
  return replace_file(stack_samples_in(folder), to_text(fields_json(samples)) + "\n");
}

StackSamples read_stack_samples(const Path& folder) {
  auto samples = fields_from<StackSamples>(parse_object(read_file(stack_samples_in(folder)).value_or("")));
  for (StackRecording& recording : samples.recordings) {
    const auto is_damaged = [&](const SampledStack& stack) {
      return stack.count <= 0 || stack.count > 1'000'000 || stack.frames.empty() ||
             std::ranges::max(stack.frames) >= recording.frames.size();
    };
    std::erase_if(recording.stacks, is_damaged);
    std::erase_if(recording.with_gil, is_damaged);
  }
  return samples;
}

Result<> request_stack_samples(const Path& run) { return replace_file(run / "sample", ""); }

std::optional<Time> stack_samples_requested(const Path& run) {
  const auto status = file_status(run / "sample");
  return status ? std::optional{modified_time(*status)} : std::nullopt;
}

}  // namespace trainsitter

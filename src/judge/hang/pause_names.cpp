#include "judge/hang/pause_names.hpp"

#include <re2/re2.h>

#include "base/text.hpp"

namespace trainsitter {
namespace {

// One group for each name.
std::string_view name_by(const RE2& pattern, std::string_view text) {
  constexpr std::string_view names[] = {"saving", "evaluating", "compiling", "uploading", "preparing data"};
  re2::StringPiece groups[std::size(names) + 1];
  if (!pattern.Match({text.data(), text.size()}, 0, text.size(), RE2::UNANCHORED, groups, std::size(groups))) return "";
  const auto* const found = std::find_if(groups + 1, std::end(groups), [](const auto& one) { return !one.empty(); });
  return names[found - groups - 1];
}

}  // namespace

std::string_view pause_named_in(std::string_view line) {
  static const RE2 words{
      "(?i)(sav[ei]|checkpoint|ckpt|export|保存)|(eval|validat|\\btest|generating|sampling|predict|inferenc|验证)|"
      "(compil|autotun|\\bjit)|(upload|pushing|syncing)|"
      "(tokeniz|preprocess|prepar|loading|download|caching|shuffling|indexing|building)",
      RE2::Latin1};
  return name_by(words, line.substr(0, 300));
}

std::string_view pause_named_in(std::span<const Frame> stack) {
  static const RE2 words{
      "(?i)(save|serializ|export)|(eval|valid|(?:^|_)test|generate|predict)|(compil|autotun|triton)|(upload|push_to)|"
      "(tokeniz|preprocess|prepare_data|download)",
      RE2::Latin1};
  for (const Frame& frame : stack) {
    // A compiled model runs inside such frames all the time.
    if (&frame != stack.data() && contains_any(frame.file, {"/torch/_", "torchinductor"})) continue;
    if (const std::string_view name = name_by(words, frame.function); !name.empty()) return name;
  }
  return "";
}

}  // namespace trainsitter

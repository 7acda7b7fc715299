#pragma once

#include <string_view>

#include "base/error.hpp"
#include "model/signature.hpp"

namespace trainsitter {

// A kind of line that shows a context.
struct ContextClue {
  // Where the context holds: in the line's own traceback, until the next step or stage, or in all of the output.
  enum class Scope : std::uint8_t { traceback, stage, output };

  Context context{};
  Scope scope{};
  std::string pattern;
  std::vector<std::string> examples;
};

template <>
struct EnumNames<ContextClue::Scope> {
  static constexpr std::string_view names[] = {"traceback", "stage", "output"};
};

struct SignatureFile {
  std::vector<Signature> signatures;
  std::vector<ContextClue> clues;
};

// The [[signature]] tables of a TOML document, with their patterns and examples checked. An error begins "line N: ".
Result<std::vector<Signature>> parse_signatures(std::string_view document);

// signatures.toml, which is parsed at the first call.
const SignatureFile& built_in_signatures();

}  // namespace trainsitter

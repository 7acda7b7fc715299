#include "judge/failure/signature_matcher.hpp"

#include <re2/set.h>

#include <algorithm>
#include <span>

#include "judge/failure/signature_file.hpp"

namespace trainsitter {

// Signatures and then clues, in one automaton.
class SignatureMatcher::PatternSet {
 public:
  PatternSet(std::span<const Signature> signatures, std::span<const ContextClue> clues)
      : signatures_{signatures}, clues_{clues}, set_{options(), RE2::UNANCHORED} {
    for (const Signature& signature : signatures) set_.Add(signature.pattern, nullptr);
    for (const ContextClue& clue : clues) set_.Add(clue.pattern, nullptr);
    is_compiled_ = set_.Compile();
  }

  void add_to(LineMatch& match, std::string_view line, std::vector<int>& found) const {
    if (!is_compiled_ || !set_.Match({line.data(), line.size()}, &found)) return;
    std::ranges::sort(found);
    for (const int index : found) {
      const auto at = static_cast<std::size_t>(index);
      at < signatures_.size() ? add(match, signatures_[at]) : add(match, clues_[at - signatures_.size()]);
    }
  }

 private:
  static RE2::Options options() {
    RE2::Options options{RE2::Latin1};
    options.set_max_mem(8 << 20);
    return options;
  }

  static void add(LineMatch& match, const Signature& signature) {
    if (match.signature != nullptr && match.signature->proof == Proof::harmless) return;
    const Signature*& place = signature.finding ? match.finding : match.signature;
    if (place == nullptr) place = &signature;
  }

  static void add(LineMatch& match, const ContextClue& clue) {
    using enum ContextClue::Scope;
    (clue.scope == traceback ? match.of_traceback : (clue.scope == stage ? match.of_stage : match.of_output))
        .add(clue.context);
  }

  std::span<const Signature> signatures_;
  std::span<const ContextClue> clues_;
  RE2::Set set_;
  bool is_compiled_ = false;
};

LineMatch SignatureMatcher::match(std::string_view line) {
  static const PatternSet built_in{built_in_signatures().signatures, built_in_signatures().clues};
  LineMatch match;
  if (!of_user_.empty()) {
    if (!user_patterns_) user_patterns_ = std::make_shared<PatternSet>(of_user_, std::span<const ContextClue>{});
    user_patterns_->add_to(match, line, found_);
  }
  built_in.add_to(match, line, found_);
  return match;
}

}  // namespace trainsitter

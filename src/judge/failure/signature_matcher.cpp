#include "judge/failure/signature_matcher.hpp"

#include <span>

#include "judge/failure/pattern_set.hpp"
#include "judge/failure/signature_file.hpp"

namespace trainsitter {

// Signatures and clues, with their patterns in that order.
class SignatureMatcher::Table {
 public:
  Table(std::span<const Signature> signatures, std::span<const ContextClue> clues)
      : signatures_{signatures}, clues_{clues} {
    for (const Signature& signature : signatures) patterns_.add(signature.pattern);
    for (const ContextClue& clue : clues) patterns_.add(clue.pattern);
  }

  void add_to(LineMatch& match, std::string_view line, std::vector<int>& found) const {
    patterns_.match(line, found);
    for (const int index : found) {
      const auto at = static_cast<std::size_t>(index);
      at < signatures_.size() ? add(match, signatures_[at]) : add(match, clues_[at - signatures_.size()]);
    }
  }

 private:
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
  PatternSet patterns_;
};

LineMatch SignatureMatcher::match(std::string_view line) {
  static const Table built_in{built_in_signatures().signatures, built_in_signatures().clues};
  LineMatch match;
  if (!of_user_.empty()) {
    if (!user_table_) user_table_ = std::make_shared<Table>(of_user_, std::span<const ContextClue>{});
    user_table_->add_to(match, line, found_);
  }
  built_in.add_to(match, line, found_);
  return match;
}

}  // namespace trainsitter

#include <gmock/gmock.h>
#include <re2/re2.h>

#include "cli/options.hpp"
#include "cli/setting_sources.hpp"
#include "judge/failure/pattern_set.hpp"
#include "judge/failure/required_words.hpp"
#include "judge/failure/signature_file.hpp"
#include "support/read_log.hpp"

namespace trainsitter {
namespace {

using testing::HasSubstr;

TEST(Signatures, EachExampleIsWonByItsOwnEntry) {
  SignatureMatcher matcher;
  for (const Signature& signature : built_in_signatures().signatures) {
    EXPECT_FALSE(signature.examples.empty()) << signature.pattern;
    const bool is_told = signature.finding || tells_of_failure(signature.proof);
    EXPECT_EQ(signature.usual.advice.empty(), !is_told) << signature.pattern;
    for (const std::string& example : signature.examples) {
      const LineMatch match = matcher.match(example);
      EXPECT_EQ(signature.finding ? match.finding : match.signature, &signature) << example;
    }
  }
}

TEST(Signatures, EachClueShowsItsContext) {
  SignatureMatcher matcher;
  for (const ContextClue& clue : built_in_signatures().clues) {
    ASSERT_FALSE(clue.examples.empty()) << clue.pattern;
    const LineMatch match = matcher.match(clue.examples[0]);
    const std::array by_scope{match.of_traceback, match.of_stage, match.of_output};
    EXPECT_TRUE(by_scope.at(static_cast<std::size_t>(clue.scope)).has(clue.context)) << clue.examples[0];
  }
}

TEST(Signatures, NoBuiltInPatternIsRunOnEveryLine) {
  const auto check = [](const std::string& pattern) {
    PatternSet set;
    set.add(pattern);
    EXPECT_TRUE(set.unfiltered().empty()) << pattern << " needs " << join(required_words(pattern), ", ");
  };
  for (const Signature& signature : built_in_signatures().signatures) check(signature.pattern);
  for (const ContextClue& clue : built_in_signatures().clues) check(clue.pattern);
}

TEST(Signatures, RequiredWordsAreCertain) {
  const std::pair<const char*, const char*> cases[] = {
      {R"(disk \d+ is full\.)", " is full."},
      {"colou?r", "colo"},
      {"a(longest)?bc", "bc"},
      {"x(first|second)+y|third", "first,second,third"},
      {"(?i)one[)|]{0,3}(?P<name>other)", "other"},
      {"word|", ""},
      {R"(\x41bcdef)", ""},
  };
  for (const auto& [pattern, words] : cases) EXPECT_EQ(join(required_words(pattern), ","), words) << pattern;
}

TEST(Signatures, TheFilterLosesNoMatch) {
  const char* const pieces[] = {"abab", "a", "B", "ba", "?",    "*",    "+", "{0,2}",
                                "{2}",  "|", "(", ")",  "(?i)", "[ab]", "."};
  std::minstd_rand random{1};
  RE2::Options quiet{RE2::Quiet};
  int filtered_matches = 0;
  for (int round = 0; round < 4000; ++round) {
    std::string pattern;
    for (int count = 0; count < 7; ++count) pattern += pieces[random() % std::size(pieces)];
    const RE2 plain{pattern, quiet};
    if (!plain.ok()) continue;
    PatternSet set;
    set.add(pattern);
    for (int tries = 0; tries < 60 && set.unfiltered().empty(); ++tries) {
      std::string line;
      for (int count = 0; count < 8; ++count) line += pieces[random() % 4];
      std::vector<int> found;
      set.match(line, found);
      ASSERT_EQ(!found.empty(), RE2::PartialMatch(line, plain)) << pattern << " on " << line;
      filtered_matches += found.empty() ? 0 : 1;
    }
  }
  EXPECT_GT(filtered_matches, 100);
}

AnalysisOptions options_with(std::string_view file) {
  // As a run keeps them.
  return settings_from(judging_values(parse_settings_file(file, "t.toml").value())).value().analysis;
}

TEST(Signatures, AUsersComeFirst) {
  const AnalysisOptions options = options_with(R"(
    webhook = "https://example.org/secret"
    [[signature]]
    pattern = ['No space left on device: ./scratch', 'lease \d+ lost']
    cause = "storage_io"
    advice = "Ask the storage team."
    [[signature.case]]
    when = "before_first_step"
    restart_helps = false

    [[signature]]
    pattern = 'No GPU/TPU found'
    proof = "harmless"

    [[signature]]
    pattern = 'waiting for a licence'
    finding = "stall"
  )");
  const std::string error = "OSError: No space left on device: '/scratch'\n";
  const Failure failure = judge_log("step 1 loss 2\n" + error, options).failure.value();
  EXPECT_EQ(failure.cause, Cause::storage_io);
  EXPECT_EQ(failure.advice, "Ask the storage team.");
  EXPECT_TRUE(failure.restart_helps);
  EXPECT_FALSE(judge_log(error, options).failure.value().restart_helps);
  EXPECT_EQ(judge_log(error).failure.value().cause, Cause::disk_full);
  EXPECT_EQ(judge_log("No GPU/TPU found, falling back to CPU\nstep 1 loss 2\n", options).status(), Status::ok);
  EXPECT_EQ(judge_log("waiting for a licence\n", options).status(), Status::warning);
}

TEST(Signatures, ABadOneIsExplained) {
  const std::pair<const char*, const char*> cases[] = {
      {"cause = 'network'", "line 1: 'pattern': a signature needs one"},
      {"pattern = 'lost'", "line 1: 'cause': a signature needs one"},
      {"pattern = 'lost('\ncause = 'network'", "line 2: 'pattern': missing )"},
      {"pattern = 'lost|'\ncause = 'network'", "matches an empty line"},
      {"pattern = 'lost'\ncause = 'netwrok'", "line 3: 'cause': 'netwrok' is not one of gpu_oom"},
      {"pattern = 'lost'\ncause = 'network'\nexample = 'found'", "line 4: 'example': the pattern does not match"},
      {"pattern = 'lost'\ncause = 'network'\nrestart_helps = 'yes'", "it must be true or false"},
      {"pattern = 'lost'\ncause = 'network'\nquiet = true", "settings stand above the first signature"},
      {"pattern = 'lost'\nfinding = 'hang'", "only cpu_fallback, stall or not_learning"},
      {"pattern = 'lost'\ncause = 'network'\n[[signature.case]]\nadvice = 'x'", "line 4: 'when': a case needs one"},
  };
  for (const auto& [fields, message] : cases) {
    const auto parsed = parse_settings_file(std::string{"[[signature]]\n"} + fields, "t.toml");
    ASSERT_FALSE(parsed) << fields;
    EXPECT_THAT(parsed.error().message, HasSubstr(message));
  }
  EXPECT_THAT(parse_settings_file("[signature]\npattern = 'x'", "t.toml").error().message, HasSubstr("two pairs"));
}

}  // namespace
}  // namespace trainsitter

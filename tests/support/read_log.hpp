#pragma once

#include <string>
#include <vector>

#include "logs/file_decoder.hpp"
#include "observe/source_analysis.hpp"
#include "present/verdict_json.hpp"

namespace trainsitter {

// The verdict on bytes that arrive in those pieces, as `check` would give it apart from the log's age.
inline Verdict judge_pieces(const std::vector<std::string_view>& pieces, const AnalysisOptions& options = {},
                            const std::optional<JobExit>& exit = std::nullopt) {
  SourceAnalysis analysis{"log", options};
  FileDecoder decoder{analysis.interpreter()};
  for (const std::string_view piece : pieces) decoder.feed(piece);
  decoder.finish();
  analysis.finish();
  Verdict verdict = analysis.verdict();
  verdict.failure = analysis.judge().failure(exit, analysis.judge());
  return verdict;
}

inline Verdict judge_log(std::string_view log, const AnalysisOptions& options = {}) {
  return judge_pieces({log}, options);
}

}  // namespace trainsitter

#include "judge/failure/failure_evidence.hpp"

#include "base/text.hpp"

namespace trainsitter {
namespace {

constexpr std::size_t max_line_bytes = 4096;
constexpr std::size_t max_evidence = 256;
// Enough to tell the first rank from its echoes, with room left for what comes after a thousand of them.
constexpr std::ptrdiff_t max_alike = 8;

// What a message was printed onto.
std::string_view after_bar(std::string_view line) {
  const std::size_t bar = line.find("%|");
  if (bar == std::string_view::npos) return line;
  // As a terminal shows it, the message may stand in the middle of the bar.
  const std::string_view rest = line.substr(bar + 2);
  if (std::ranges::any_of(rest.substr(0, rest.find('|')), is_letter)) return rest;
  const std::size_t end = line.find(']', bar);
  return end == std::string_view::npos ? line : line.substr(end + 1);
}

}  // namespace

void FailureEvidence::read(std::string_view line, std::optional<int> rank) {
  line = after_bar(line.substr(0, max_line_bytes));
  const TracebackReader::Line traced = tracebacks_.read(line, rank);
  if (traced.kind == TracebackReader::Line::Kind::frame) return;
  ranks_.read(line);
  const bool is_exception = traced.kind == TracebackReader::Line::Kind::exception;
  const FailureSignature* const signature = match_signature(line);
  if (signature == nullptr ? !is_exception || traced.ignored : signature->proof == Proof::harmless) return;
  const bool ends_loop = signature != nullptr && signature->proof <= Proof::finish;
  if (ends_loop && !is_exception) {
    // Some scripts announce the end whatever happened, so an uncaught exception stands.
    std::erase_if(evidence_, [](const Evidence& earlier) { return earlier.maybe_caught || !earlier.proves_death; });
    for (Evidence& earlier : evidence_) earlier.before_finish = true;
    loop_end_ = std::max(loop_end(), signature->proof == Proof::finish ? LoopEnd::complete : LoopEnd::announced);
    loop_ended_at_ = progress_;
    return;
  }

  Evidence evidence{.proof = Proof::cause, .cause = Cause::user_code, .is_exception = is_exception};
  evidence.recognised = signature != nullptr && !ends_loop;
  if (evidence.recognised) {
    evidence.proof = signature->proof;
    evidence.cause = signature->cause;
    evidence.advice = signature->advice;
  } else if (traced.in_torch_load && line.contains("EOFError")) {
    evidence.recognised = true;
    evidence.cause = Cause::checkpoint_corrupt;
  }
  const bool needs_exception =
      evidence.proof == Proof::cause || evidence.proof == Proof::symptom || evidence.proof == Proof::echo;
  const bool ends_process =
      contains_any(line, {"terminated with exception", "what():", "Watchdog caught", "Terminating process"});
  evidence.proves_death = !traced.ignored && (is_exception || ends_process || !needs_exception);
  evidence.maybe_caught = is_exception && !traced.from_top;
  evidence.pid = RankClues::failed_pid_in(line);
  // On a launcher's line, the label is that of its node.
  if (!evidence.pid) evidence.rank = rank ? rank : (traced.rank ? traced.rank : ranks_.rank_in(line));
  evidence.line = trim(line);
  evidence.place = traced.place;
  evidence.progress = progress_;
  evidence.arrived = now_;
  keep(std::move(evidence), traced.chained);
}

bool FailureEvidence::has_lapsed(const Evidence& evidence) const {
  constexpr Seconds longest_exit{30};
  const bool is_overtaken = evidence.proves_death && !evidence.maybe_caught && evidence.arrived &&
                            last_reading_ < *evidence.arrived + longest_exit;
  return progress_ - evidence.progress >= memory && !is_overtaken;
}

std::vector<const Evidence*> FailureEvidence::overtaken() const {
  std::vector<const Evidence*> found;
  for (const Evidence& evidence : evidence_) {
    if (!has_lapsed(evidence)) found.push_back(&evidence);
  }
  return found;
}

void FailureEvidence::keep(Evidence evidence, bool chained) {
  if (!evidence_.empty() && has_lapsed(evidence_.back())) ranks_.forget_blame();
  std::erase_if(evidence_, [&](const Evidence& earlier) { return has_lapsed(earlier); });

  const auto before = std::ranges::find_if(evidence_.rbegin(), evidence_.rend(), [&](const Evidence& earlier) {
    return earlier.is_exception && earlier.rank == evidence.rank;
  });
  if (chained && before != evidence_.rend()) {
    before->maybe_caught = evidence.maybe_caught;
    // Of ordinary exceptions the last says most; around a known one, it is only a wrapper.
    if (!before->recognised) {
      *before = std::move(evidence);
      return;
    }
    if (!evidence.recognised) evidence.proof = Proof::wrapper;
  }
  const auto alike = std::ranges::count_if(evidence_, [&](const Evidence& earlier) {
    return earlier.proof == evidence.proof && earlier.cause == evidence.cause && earlier.progress == progress_ &&
           earlier.proves_death == evidence.proves_death && earlier.maybe_caught == evidence.maybe_caught;
  });
  if (alike < max_alike && evidence_.size() < max_evidence) evidence_.push_back(std::move(evidence));
}

std::vector<const Evidence*> FailureEvidence::younger_than(std::int64_t age) const {
  std::vector<const Evidence*> found;
  for (const Evidence& evidence : evidence_) {
    if (progress_ - evidence.progress < age) found.push_back(&evidence);
  }
  return found;
}

}  // namespace trainsitter

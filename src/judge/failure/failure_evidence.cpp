#include "judge/failure/failure_evidence.hpp"

#include <limits>

#include "base/text.hpp"

namespace trainsitter {
namespace {

constexpr std::size_t max_line_bytes = 4096;
constexpr std::size_t max_evidence = 256;
// Enough to tell the first rank from its echoes, with room left for what comes after a thousand of them.
constexpr std::ptrdiff_t max_alike = 8;

// What a message was printed onto.
std::string_view after_bar(std::string_view line) {
  for (std::size_t bar = 0; (bar = line.find("%|")) != std::string_view::npos;) {
    // Here the bar was drawn after the message.
    if (contains_any(line.substr(0, bar), {"Error: ", "Exception: ", "Traceback ("})) break;
    // As a terminal shows it, the message may stand in the middle of the bar.
    const std::string_view rest = line.substr(bar + 2);
    if (std::ranges::any_of(rest.substr(0, rest.find('|')), is_letter)) return rest;
    const std::size_t end = line.find(']', bar);
    if (end == std::string_view::npos) break;
    line.remove_prefix(end + 1);
  }
  return line;
}

// The same for exceptions that differ only in their details: the class and the place.
std::string kind_of(const Evidence& exception) {
  const std::string_view line = exception.line;
  const std::size_t named = std::min(line.find("Error"), line.find("Exception"));
  const std::string_view head = line.substr(0, line.find(':', named == std::string_view::npos ? 0 : named));
  return std::string{head.substr(head.rfind(' ') + 1)} + " " + std::string{name_of(exception.cause)} + exception.place;
}

bool applies(const Signature* signature, bool is_exception) {
  if (signature == nullptr) return false;
  return is_exception ? tells_of_failure(signature->proof) : signature->proof != Proof::exception;
}

}  // namespace

LineMatch FailureEvidence::read(std::string_view line, std::optional<int> rank, SignatureMatcher& matcher) {
  using Kind = TracebackReader::Line::Kind;
  const std::string_view whole = line.substr(0, max_line_bytes);
  line = after_bar(whole);
  // A bar's label says what the job is doing.
  if (line.size() < whole.size()) context_.read({.of_stage = matcher.match(whole.substr(0, whole.find('|'))).of_stage});
  const LineMatch match = matcher.match(line);
  const TracebackReader::Line traced = tracebacks_.read(line, rank, match.of_traceback);
  if (traced.kind == Kind::frame) {
    context_.read({.of_output = match.of_output});
    return {};
  }
  ++lines_;
  context_.read(match);
  ranks_.read(line);
  if (match.signature != nullptr && match.signature->proof == Proof::harmless) return match;
  const bool is_exception = traced.kind == Kind::exception;
  const Signature* const signature = applies(match.signature, is_exception) ? match.signature : nullptr;
  if (signature != nullptr && !tells_of_failure(signature->proof)) {
    take_sign_of_life(signature->proof);
  } else if ((signature != nullptr && signature->proof != Proof::exception) || (is_exception && !traced.ignored)) {
    remember_survived();
    Evidence evidence = evidence_from(line, traced, signature);
    // On a launcher's line, the label is that of its node.
    if (!evidence.pid) evidence.rank = rank ? rank : (traced.rank ? traced.rank : ranks_.rank_in(line));
    keep(std::move(evidence), traced.chained);
  }
  return match;
}

void FailureEvidence::take_sign_of_life(Proof proof) {
  if (proof == Proof::output_follows) {
    // A file that is appended to holds earlier jobs too.
    report_.clear();
    set_report_aside();
    evidence_.clear();
  } else if (proof == Proof::launch) {
    for (Evidence& earlier : evidence_) earlier.before_launch = true;
    awaits_result_ = !evidence_.empty();
  } else if (proof == Proof::recovery) {
    constexpr std::int64_t nearby_lines = 3;
    for (Evidence& earlier : evidence_) {
      if (!earlier.maybe_caught || lines_ - earlier.order > nearby_lines) continue;
      earlier.is_survived = true;
      earlier.proves_death = false;
    }
  } else {
    note_result();
    // The summary comes from a `finally`.
    if (contains(latest(), true, &Evidence::ended_training)) return;
    // Some scripts announce the end whatever happened, so an uncaught exception stands.
    std::erase_if(evidence_, [&](const Evidence& earlier) {
      const bool is_grave = proof == Proof::closing && earlier.proof == Proof::cause;
      return (earlier.maybe_caught && !is_grave) || !earlier.proves_death;
    });
    has_gone_on_after_end_ |= loop_end_ != LoopEnd::none && progress_ > loop_ended_at_;
    for (Evidence& earlier : evidence_) earlier.before_finish = true;
    loop_end_ = std::max(loop_end(), proof == Proof::finish ? LoopEnd::complete : LoopEnd::announced);
    loop_ended_at_ = progress_;
  }
}

Evidence FailureEvidence::evidence_from(std::string_view line, const TracebackReader::Line& traced,
                                        const Signature* signature) const {
  Evidence evidence{.proof = Proof::exception,
                    .cause = Cause::user_code,
                    .signature = signature,
                    .is_exception = traced.kind == TracebackReader::Line::Kind::exception,
                    .ended_training = traced.ended_training,
                    .pid = RankClues::failed_pid_in(line),
                    .line = std::string{trim(line)},
                    .place = traced.place,
                    .contexts = traced.contexts,
                    .order = lines_,
                    .progress = progress_,
                    .arrived = now_};
  if (signature != nullptr) {
    evidence.proof = signature->proof;
    evidence.cause = *signature->usual.cause;
  } else if (traced.in_torch_load && line.contains("EOFError")) {
    evidence.proof = Proof::cause;
    evidence.cause = Cause::checkpoint_corrupt;
  }
  // A traceback tells better where its own process was. A timeout is about where another one is.
  const bool is_symptom = evidence.proof == Proof::symptom;
  if (is_symptom || !traced.has_frames) evidence.contexts.add(context_.stage());
  if (is_symptom && context_.follows_other_bar() && context_.stage().empty())
    evidence.contexts.add(Context::preparing_data);

  evidence.maybe_caught = evidence.is_exception && !traced.from_top;
  evidence.is_survived =
      evidence.maybe_caught && (traced.contexts.has(Context::handled) || survived_.contains(kind_of(evidence)));
  const bool needs_exception =
      contains(std::array{Proof::cause, Proof::vague, Proof::symptom, Proof::echo}, evidence.proof);
  const bool ends_process =
      contains_any(line, {"terminated with exception", "what():", "Watchdog caught", "Terminating process"});
  evidence.proves_death =
      !traced.ignored && !evidence.is_survived && (evidence.is_exception || ends_process || !needs_exception);
  return evidence;
}

void FailureEvidence::set_report_aside() {
  const auto is_report = [](const Evidence& one) { return one.signature != nullptr && one.signature->is_report; };
  for (const Evidence& one : evidence_) {
    if (!is_report(one)) continue;
    report_.push_back(one);
    report_.back().order = std::numeric_limits<std::int64_t>::max();
  }
  std::erase_if(evidence_, is_report);
}

void FailureEvidence::forget_earlier_launch() {
  awaits_result_ = false;
  if (std::erase_if(evidence_, [](const Evidence& earlier) { return earlier.before_launch; }) > 0)
    ranks_.forget_blame();
}

void FailureEvidence::remember_survived() {
  for (const Evidence& earlier : evidence_) {
    // One more reading may come from another rank after a crash.
    if (earlier.maybe_caught && progress_ - earlier.progress >= 2 * reading_worth && survived_.size() < max_evidence)
      survived_.insert(kind_of(earlier));
  }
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
  // Once a launcher has reported the death, a start is no slow rank's, and a new error is that of another launch.
  const auto ended_launch = [](const Evidence& earlier) {
    return earlier.before_launch && earlier.proof == Proof::wrapper && earlier.cause == Cause::unknown;
  };
  if (evidence.proof < Proof::stop && std::ranges::any_of(evidence_, ended_launch)) forget_earlier_launch();

  const auto before = std::ranges::find_if(evidence_.rbegin(), evidence_.rend(), [&](const Evidence& earlier) {
    return earlier.is_exception && earlier.rank == evidence.rank;
  });
  if (chained && before != evidence_.rend()) {
    before->maybe_caught = evidence.maybe_caught;
    before->is_survived = evidence.is_survived;
    before->proves_death = evidence.proves_death;
    // Of ordinary exceptions the last says most; around a known one, it is only a wrapper.
    const bool says_more =
        evidence.proof != Proof::wrapper && (evidence.signature != nullptr || before->signature == nullptr);
    if (before->proof == Proof::exception && says_more) {
      *before = std::move(evidence);
      return;
    }
    if (evidence.proof == Proof::exception) evidence.proof = Proof::wrapper;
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
  for (const Evidence& evidence : report_) found.push_back(&evidence);
  return found;
}

}  // namespace trainsitter

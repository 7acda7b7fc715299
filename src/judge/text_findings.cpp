#include "judge/text_findings.hpp"

#include "base/secrets.hpp"
#include "base/text.hpp"

namespace trainsitter {
namespace {

Finding usual_wording(FindingKind kind) {
  if (kind == FindingKind::cpu_fallback) {
    return {.message = "The job found no accelerator, and trains on the CPU.",
            .advice = "Check that it was given a GPU, and that its framework can use one."};
  }
  if (kind == FindingKind::stall)
    return {.message = "The job says that it is waiting.", .advice = "See whether what it waits for can come."};
  return {.message = "The job says that its weights are not updated.", .advice = "Find out why its steps are skipped."};
}

}  // namespace

void TextFindings::take_line(const Signature& signature, std::string_view line, std::optional<std::int64_t> step) {
  const FindingKind kind = *signature.finding;
  // Once it trains, such a line is that of a loader worker or another helper.
  if (kind == FindingKind::cpu_fallback && has_stepped_) return;
  Suspicion& suspicion = suspicions_.try_emplace(kind, Suspicion{.incident = Incident{book_}}).first->second;
  if (suspicion.times++ == 0) suspicion.step = step;
  suspicion.readings_since = suspicion.steps_since = 0;
  if (suspicion.incident.is_open()) return;
  // Another framework's chatter must not displace what the job's own has said.
  if (kind == FindingKind::cpu_fallback && suspicion.signature != nullptr && holds(suspicion) &&
      signature.unless.has_all(suspicion.signature->unless))
    return;
  suspicion.signature = &signature;
  suspicion.line = trim(line);
  if (kind != FindingKind::cpu_fallback) raise_if_due(suspicion);
}

void TextFindings::set_contexts(Contexts contexts) {
  contexts_ = contexts;
  for (auto& [kind, suspicion] : suspicions_) {
    if (!holds(suspicion)) suspicion.incident.withdraw();
  }
}

void TextFindings::begin_attempt() {
  clear_all("the job was restarted");
  contexts_ = {};
  has_stepped_ = false;
}

void TextFindings::judge_step(bool is_reading) {
  has_stepped_ = true;
  for (auto at = suspicions_.begin(); at != suspicions_.end();) {
    auto& [kind, suspicion] = *at;
    suspicion.readings_since += is_reading ? 1 : 0;
    ++suspicion.steps_since;
    // A skipped step is logged like any other, and a bar may count the batches within it.
    const bool is_over = kind == FindingKind::stall || (kind == FindingKind::not_learning &&
                                                        (suspicion.readings_since >= 3 || suspicion.steps_since >= 256));
    if (is_over) suspicion.incident.clear(kind == FindingKind::stall ? "its steps came" : "its steps count again", Severity::info);
    if (kind == FindingKind::cpu_fallback) raise_if_due(suspicion);
    at = is_over ? suspicions_.erase(at) : std::next(at);
  }
}

bool TextFindings::holds(const Suspicion& suspicion) const {
  const Signature& signature = *suspicion.signature;
  return contexts_.has_all(signature.usual.when) && !contexts_.has_any(signature.unless);
}

void TextFindings::raise_if_due(Suspicion& suspicion) const {
  const Signature& signature = *suspicion.signature;
  if (suspicion.incident.is_open() || suspicion.times < signature.times || !holds(suspicion)) return;
  Finding finding = usual_wording(*signature.finding);
  finding.kind = *signature.finding;
  finding.severity = Severity::warning;
  finding.step = suspicion.step;
  finding.evidence = printable(mask_secrets(suspicion.line), 600);
  if (signature.times > 1) finding.evidence += fmt::format(" ({} such lines)", suspicion.times);
  if (!signature.usual.message.empty()) finding.message = signature.usual.message;
  if (!signature.usual.advice.empty()) finding.advice = signature.usual.advice;
  finding.from_text = true;
  suspicion.incident.raise(std::move(finding));
}

void TextFindings::clear_all(const std::string& note) {
  for (auto& [kind, suspicion] : suspicions_) {
    // A run that learnt nothing is no better for having ended.
    suspicion.incident.clear(note, kind == FindingKind::not_learning ? Severity::warning : Severity::info);
  }
  suspicions_.clear();
}

}  // namespace trainsitter

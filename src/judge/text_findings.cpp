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

void TextFindings::take_line(const Signature& signature, std::string_view line) {
  const bool is_fallback = signature.finding == FindingKind::cpu_fallback;
  // Once it trains, such a line is that of a loader worker or another helper.
  if (is_fallback && has_stepped_) return;
  auto suspicion = std::ranges::find(suspicions_, &signature, &Suspicion::signature);
  if (suspicion == suspicions_.end())
    suspicion = suspicions_.insert(suspicion, {.incident = Incident{book_}, .signature = &signature, .step = step_});
  suspicion->line = trim(line);
  ++suspicion->times;
  ++suspicion->times_since_reading;
  suspicion->quiet_readings = suspicion->quiet_steps = 0;
  // Whether a job goes on without its accelerator, or prints a line at every step, only its steps can tell.
  if (!is_fallback && !signature.every_step) raise_if_due(*suspicion);
}

void TextFindings::set_contexts(Contexts contexts) {
  contexts_ = contexts;
  for (Suspicion& suspicion : suspicions_) {
    if (!holds(*suspicion.signature)) suspicion.incident.withdraw();
  }
}

void TextFindings::begin_attempt() {
  clear_all("the job was restarted");
  contexts_ = {};
  step_.reset();
  has_stepped_ = false;
}

void TextFindings::judge_reading(std::optional<std::int64_t> step) {
  for (Suspicion& suspicion : suspicions_) {
    ++suspicion.quiet_readings;
    const std::int64_t times = std::exchange(suspicion.times_since_reading, 0);
    if (!suspicion.signature->every_step || !step || !step_ || *step <= *step_) continue;
    const bool came_at_most_steps = 5 * times >= 4 * (*step - *step_);
    if (came_at_most_steps) raise_if_due(suspicion);
    suspicion.is_over = !came_at_most_steps && !suspicion.incident.is_open();
  }
}

void TextFindings::judge_step() {
  for (Suspicion& suspicion : suspicions_) {
    const FindingKind kind = *suspicion.signature->finding;
    ++suspicion.quiet_steps;
    if (kind == FindingKind::cpu_fallback) {
      raise_if_due(suspicion);
      continue;
    }
    // A skipped step is logged like any other, and a bar may count the batches within it.
    suspicion.is_over |= kind == FindingKind::stall || suspicion.quiet_readings >= 3 || suspicion.quiet_steps >= 256;
    if (suspicion.is_over)
      suspicion.incident.clear(kind == FindingKind::stall ? "its steps came" : "it no longer skips them",
                               Severity::info);
  }
  std::erase_if(suspicions_, [](const Suspicion& suspicion) { return suspicion.is_over; });
}

bool TextFindings::holds(const Signature& signature) const {
  return contexts_.has_all(signature.usual.when) && !contexts_.has_any(signature.unless);
}

void TextFindings::raise_if_due(Suspicion& suspicion) {
  const Signature& signature = *suspicion.signature;
  const auto is_told = [&](const Suspicion& one) {
    return one.signature->finding == signature.finding && one.incident.is_open();
  };
  if (suspicion.times < signature.times || !holds(signature) || std::ranges::any_of(suspicions_, is_told)) return;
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
  for (Suspicion& suspicion : suspicions_) {
    const FindingKind kind = *suspicion.signature->finding;
    // A run that learnt nothing is no better for having ended.
    suspicion.incident.clear(note, kind == FindingKind::not_learning ? Severity::warning : Severity::info);
  }
  suspicions_.clear();
}

}  // namespace trainsitter

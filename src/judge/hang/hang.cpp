#include "judge/hang/hang.hpp"

#include "base/units.hpp"
#include "judge/hang/proofs.hpp"

namespace trainsitter {
namespace {

// A look is not taken in one instant, so a proof counts only when several in a row have shown it.
constexpr Seconds life_of_a_proof{14};
// With the 20 s before the first look and the time between looks, this makes two minutes at most.
constexpr Seconds patience_in_a_part{85};
constexpr Seconds patience_in_silence{600};
constexpr Seconds patience_in_a_pause{1800};
constexpr Seconds most_work_counted{3600};

Seconds unsaved_work(const RunSnapshot& run) {
  const CheckpointReport* const saved = run.newest_good();
  const Time since = saved != nullptr ? std::max(saved->written, run.attempt_began) : run.attempt_began;
  return std::min(run.training.last_progress - since, most_work_counted);
}

const char* words_on_gpus(const Quiet& quiet) {
  return quiet.gpus_wait ? ", with GPUs fully busy at little power" : "";
}

std::string describe(const Quiet& quiet) {
  constexpr const char* words[] = {"no process has done any work or I/O",
                                   "every process has been idle or spinning in one place",
                                   "nothing that can be seen from here has moved"};
  return fmt::format("{} for {}{}", words[static_cast<std::size_t>(quiet.kind)], format_duration(quiet.length),
                     words_on_gpus(quiet));
}

}  // namespace

void HangDetector::end_earlier_stall(const RunSnapshot& run) {
  const bool is_restarted = std::exchange(attempt_began_, run.attempt_began) != run.attempt_began;
  if (std::exchange(stall_began_, run.training.last_progress) == run.training.last_progress) return;
  proven_since_.reset();
  mismatch_since_.reset();
  if (is_restarted) return incident_.clear("the job was restarted", Severity::warning);
  incident_.clear(run.is_suspended ? "it was suspended" : "it went on", Severity::info);
}

// It needs no looks at the processes: whatever else they do, they will never get past that call.
std::optional<HangDetector::Ruling> HangDetector::by_mismatch(const RunSnapshot& run, const std::string& mismatch) {
  if (mismatch.empty() || run.training.steps_are_over()) return std::nullopt;
  mismatch_since_ = mismatch_since_.value_or(run.time);
  return Ruling{{run.time - stall_began_, *mismatch_since_ - stall_began_}, mismatch};
}

std::optional<HangDetector::Ruling> HangDetector::by_proof(const RunSnapshot& run, const Quiet& quiet) {
  std::string proof = quiet.proof;
  // Ranks that are starting wait for one another in ways that cannot be seen.
  if (proof.empty() && run.training.has_stepped) proof = find_endless_collective(quiet.ranks);
  if (proof.empty() || quiet.kind == Activity::working || run.training.steps_are_over()) {
    proven_since_.reset();
    return std::nullopt;
  }
  proven_since_ = proven_since_.value_or(run.time);
  const Hang hang{run.time - stall_began_, *proven_since_ + life_of_a_proof - stall_began_};
  if (hang.waited < hang.patience || quiet.length < life_of_a_proof) return std::nullopt;
  return Ruling{hang, proof + words_on_gpus(quiet)};
}

std::optional<HangDetector::Ruling> HangDetector::by_patience(const RunSnapshot& run, const Quiet& quiet) const {
  if (quiet.kind == Activity::working) return std::nullopt;
  const TrainingStatus& training = run.training;
  const std::string& pause = training.pause.empty() ? quiet.pause : training.pause;
  const bool is_in_doubt =
      !pause.empty() || !training.has_stepped || training.steps_are_over() || quiet.kind == Activity::unseen;
  if (const auto& part = quiet.part; part && !is_in_doubt) {
    const Seconds patience = std::max(patience_in_a_part, 20 * part->longest);
    if (part->stayed >= patience)
      return Ruling{{part->stayed, patience},
                    fmt::format("{}, in {}, which never took over {}", describe(quiet), part->name,
                                format_duration(part->longest))};
  }
  const Seconds patience = std::max({is_in_doubt ? patience_in_a_pause : patience_in_silence,
                                     3 * std::max(training.longest_pause, recalled_pause_), unsaved_work(run)});
  if (quiet.length < patience) return std::nullopt;
  return Ruling{{quiet.length, patience}, describe(quiet) + (pause.empty() ? "" : ", while " + pause)};
}

std::optional<Hang> HangDetector::judge(const RunSnapshot& run, const Quiet& quiet, const std::string& mismatch) {
  end_earlier_stall(run);
  if (run.has_ended) return std::nullopt;
  const Seconds silence = run.time - stall_began_;
  std::optional<Ruling> ruling;
  // A fixed limit is about steps, and says nothing of how long the start or the end may take.
  if (const auto limit = limits_.hang_timeout; limit && run.training.has_stepped && !run.training.steps_are_over()) {
    if (silence > *limit) ruling = {{silence, *limit, true}, "the limit is " + format_duration(*limit)};
  } else if (limit && run.training.steps_are_over()) {
    if (quiet.length > std::max(*limit, life_of_a_proof)) ruling = {{quiet.length, *limit, true}, describe(quiet)};
  } else {
    ruling = by_mismatch(run, mismatch);
    if (!ruling) ruling = by_proof(run, quiet);
    if (!ruling) ruling = by_patience(run, quiet);
  }
  const bool lingers = run.training.steps_are_over() && quiet.length > life_of_a_proof;
  if (!incident_.is_open() && (ruling || lingers)) report(run, ruling ? ruling->reason : describe(quiet));
  if (!ruling && quiet.kind == Activity::working) incident_.clear("it is working again", Severity::info);
  return ruling ? std::optional{ruling->hang} : std::nullopt;
}

void HangDetector::report(const RunSnapshot& run, const std::string& reason) {
  const std::string silence = format_duration(run.time - stall_began_);
  const auto last = run.training.position();
  if (run.training.steps_are_over()) {
    return incident_.raise({.kind = FindingKind::stall,
                            .severity = Severity::warning,
                            .step = run.training.step(),
                            .message = fmt::format("The job finished its steps {} ago, but has not exited.", silence),
                            .evidence = reason,
                            .advice = "It still holds its GPUs. Unless it is uploading results, it can be stopped."});
  }
  incident_.raise({.kind = FindingKind::hang,
                   .severity = Severity::critical,
                   .step = run.training.step(),
                   .message = fmt::format("The job hangs: no {} for {}.",
                                          last ? "step after " + describe(*last) : "first step", silence),
                   .evidence = reason,
                   .advice = "Restart it from its last checkpoint; --auto-restart does that unattended."});
}

}  // namespace trainsitter

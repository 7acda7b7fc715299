#include "judge/failure/root_cause.hpp"

#include <csignal>

#include "base/error.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "judge/failure/failure_advice.hpp"

namespace trainsitter {
namespace {

using Lines = std::vector<const Evidence*>;

template <typename Predicate>
const Evidence* first(const Lines& lines, Predicate predicate) {
  const auto found = std::ranges::find_if(lines, [&](const Evidence* evidence) { return predicate(*evidence); });
  return found == lines.end() ? nullptr : *found;
}

const Evidence* first_of(const Lines& lines, Proof proof) {
  return first(lines, [&](const Evidence& evidence) { return evidence.proof == proof; });
}

bool is_specific(const Evidence& e) { return e.proof == Proof::cause || e.proof == Proof::fatal; }
bool is_ordinary_exception(const Evidence& e) { return e.proof == Proof::exception && !e.is_survived; }
bool is_error(const Evidence& e) {
  return e.proof == Proof::cause || e.proof == Proof::vague || e.proof == Proof::exception;
}
bool comes_before(const Evidence* one, const Evidence* other) {
  return one != nullptr && (other == nullptr || one->order < other->order);
}

// A mistake in Python itself, which no earlier warning from a library explains.
bool speaks_for_itself(const Evidence& exception) {
  return contains_any(exception.line,
                      {"KeyError", "NameError", "TypeError", "AttributeError", "IndexError", "ModuleNotFoundError",
                       "SyntaxError", "ZeroDivisionError", "FileNotFoundError", "UnboundLocalError", "ValueError"});
}

// Drops what follows a request to stop, and what a rank raised after its own collective had failed.
Lines without_fallout(const Lines& lines) {
  Lines kept;
  bool stopping = false;
  for (const Evidence* evidence : lines) {
    const bool after_own_symptom =
        evidence->rank && is_error(*evidence) && first(kept, [&](const Evidence& e) {
                                                   return e.cause == Cause::collective_timeout && e.proves_death &&
                                                          e.rank == evidence->rank;
                                                 }) != nullptr;
    const bool survives_stop = evidence->proof == Proof::outside || evidence->proof == Proof::stop;
    if (stopping ? survives_stop : !after_own_symptom) kept.push_back(evidence);
    stopping |=
        evidence->proof == Proof::stop || evidence->proof == Proof::cancel || evidence->proof == Proof::teardown;
  }
  return kept;
}

// For lines of which none names a cause.
const Evidence* least_vague(const Lines& lines, const Evidence* ordinary, const Evidence* stop) {
  const Evidence* const signal = first_of(lines, Proof::signal);
  const Evidence* const symptom = first_of(lines, Proof::symptom);
  const Evidence* const vague = first(lines, [&](const Evidence& e) {
    return e.proof == Proof::vague && (e.proves_death || (stop == nullptr && signal == nullptr && symptom == nullptr));
  });
  if (comes_before(vague, signal) &&
      (ordinary == nullptr || !speaks_for_itself(*ordinary) || (vague->proves_death && comes_before(vague, ordinary))))
    return vague;
  // Launchers send SIGKILL to the ranks that a timeout has left stuck.
  const bool killed_after_timeout = signal != nullptr && signal->cause == Cause::host_oom &&
                                    comes_before(symptom, signal) && symptom->cause == Cause::collective_timeout;
  if (comes_before(signal, ordinary) && !killed_after_timeout) return signal;
  if (ordinary != nullptr && !(stop != nullptr && ordinary->maybe_caught)) return ordinary;
  if (symptom != nullptr && (symptom->proves_death || stop == nullptr)) return symptom;
  if (stop != nullptr) return stop;
  for (const Proof weak : {Proof::echo, Proof::wrapper, Proof::teardown, Proof::exception}) {
    if (const Evidence* found = first_of(lines, weak)) return found;
  }
  return nullptr;
}

const Evidence* most_telling(const Lines& all) {
  const Lines lines = without_fallout(all);
  if (const Evidence* outside = first_of(lines, Proof::outside)) return outside;

  const Evidence* const ordinary =
      first(lines, [](const Evidence& e) { return is_ordinary_exception(e) && !e.maybe_caught; });
  const Evidence* const any_ordinary = ordinary != nullptr ? ordinary : first(lines, is_ordinary_exception);
  const Evidence* const stop =
      first_of(lines, Proof::stop) != nullptr ? first_of(lines, Proof::stop) : first_of(lines, Proof::cancel);
  const bool warnings_count = stop == nullptr && (any_ordinary == nullptr || !speaks_for_itself(*any_ordinary));
  const Evidence* const proven = first(lines, [&](const Evidence& e) {
    // Another rank's uncaught exception that came first is the cause of this one.
    const bool preceded = comes_before(ordinary, &e) && ordinary->rank != e.rank && speaks_for_itself(*ordinary);
    return is_specific(e) && e.proves_death && !preceded;
  });
  const Evidence* const warning = warnings_count ? first(lines, is_specific) : nullptr;
  // "The worker exited unexpectedly" says less than a line before it that tells why.
  if (proven != nullptr &&
      (warning == nullptr || proven->cause != Cause::dataloader_crash || warning->cause == proven->cause)) {
    return proven;
  }
  const Evidence* const signal = first_of(lines, Proof::signal);
  const bool crashed_anyway = warning != nullptr && comes_before(signal, any_ordinary) && !signal->is_exception &&
                              warning->cause != Cause::dataloader_crash && signal->cause != Cause::shm_exhausted;
  return warning != nullptr && !crashed_anyway ? warning : least_vague(lines, any_ordinary, stop);
}

bool is_weak(const Evidence* evidence) {
  return evidence == nullptr || evidence->proof == Proof::echo || evidence->proof == Proof::wrapper ||
         evidence->proof == Proof::teardown || evidence->is_survived;
}

std::optional<int> rank_of(const Evidence& chosen, const Lines& lines, const RankClues& clues) {
  if (chosen.cause == Cause::preempted && !chosen.pid) return std::nullopt;
  const auto own_rank = [&](const Evidence& e) { return e.pid ? clues.rank_of_pid(*e.pid) : e.rank; };
  if (chosen.proof != Proof::outside && own_rank(chosen)) return own_rank(chosen);
  const Evidence* other =
      first(lines, [&](const Evidence& e) { return e.cause == chosen.cause && e.proof != Proof::echo && own_rank(e); });
  // A kernel's assertion or an Xid has no label, but the exception that it led to has.
  if (other == nullptr && !chosen.is_exception) {
    other = first(lines, [&](const Evidence& e) { return (is_error(e) || e.proof == Proof::signal) && own_rank(e); });
  }
  return other != nullptr ? own_rank(*other) : clues.blamed_by_launcher();
}

Failure failure_with(Cause cause, std::string_view evidence) {
  Failure failure = failure_of(cause);
  failure.evidence = printable(mask_secrets(evidence), 600);
  return failure;
}

Failure failure_of_stop(int signal, std::string_view evidence) {
  Failure failure = failure_with(Cause::preempted, evidence);
  if (signal != SIGHUP) return failure;
  // As the shell reports it.
  const Failure of_hangup = failure_by(*SignatureMatcher{}.match("Hangup").signature, {});
  failure.message = of_hangup.message;
  failure.advice = of_hangup.advice;
  return failure;
}

Failure failure_over_nan(const Circumstances& circumstances) {
  Failure failure = failure_with(Cause::non_finite, *circumstances.lasting_non_finite);
  if (!circumstances.had_finite_loss) {
    failure.advice =
        "The loss was never finite, so there is nothing to go back to. Lower the learning rate, and check the inputs "
        "and the loaded weights for NaN. With fp16 mixed precision, try without (amp=False): it fails on some cards.";
  }
  return failure;
}

Contexts contexts_of_job(const FailureEvidence& evidence, const Circumstances& circumstances) {
  // By then, what fails at every start has failed.
  constexpr std::int64_t settled_steps = 10;
  Contexts contexts = evidence.context().of_output();
  if (circumstances.steps >= settled_steps) contexts.add(Context::mid_run);
  if (circumstances.steps == 0 && !contexts.has(Context::mid_run)) contexts.add(Context::before_first_step);
  return contexts;
}

Failure failure_from_line(const Evidence& chosen, const Lines& lines, const RankClues& clues, Contexts contexts) {
  contexts.add(chosen.contexts);
  // A line without a traceback, such as a watchdog's, is often followed by the same error with one.
  for (const Evidence* other : lines) {
    if (!chosen.is_exception && other->is_exception && other->cause == chosen.cause) contexts.add(other->contexts);
  }
  Failure failure = chosen.signature != nullptr ? failure_by(*chosen.signature, contexts) : failure_of(chosen.cause);
  failure.evidence = printable(mask_secrets(chosen.line), 600);
  // The rank and node on a teardown's line are those of a task that had not failed.
  const bool is_teardown = chosen.proof == Proof::teardown;
  failure.rank = is_teardown ? clues.blamed_by_launcher() : rank_of(chosen, lines, clues);
  if (!is_teardown) failure.node = RankClues::node_in(chosen.line);
  if (!failure.node && failure.rank) failure.node = clues.node_of_rank(*failure.rank);
  const bool has_own_message = chosen.signature != nullptr && !chosen.signature->usual.message.empty();
  if (chosen.proof == Proof::exception && chosen.cause == Cause::user_code && !has_own_message &&
      !chosen.place.empty()) {
    failure.message = fmt::format("The job raised an error at {}.", printable(mask_secrets(chosen.place)));
  }
  return failure;
}

Failure failure_from_exit(const JobExit& exit, Contexts contexts) {
  // A shell passes on its child's signal as 128 + N.
  const int signal = exit.signal.value_or(exit.status > 128 ? exit.status - 128 : 0);
  const std::string evidence =
      exit.signal ? "it was ended by " + signal_name(signal) : fmt::format("exit status {}", exit.status);
  switch (signal) {
    case SIGKILL:
    case SIGSEGV:
    case SIGILL:
    case SIGFPE:
    case SIGBUS: {
      // The signatures know these as a launcher reports them.
      Failure failure = failure_by(*SignatureMatcher{}.match(fmt::format("exitcode: -{}", signal)).signature, contexts);
      failure.evidence = evidence;
      return failure;
    }
    case SIGXFSZ:
      return failure_with(Cause::disk_full, evidence);
    case SIGHUP:
    case SIGINT:
    case SIGTERM:
    case SIGUSR1:
    case SIGUSR2:
    case SIGXCPU:
      return failure_of_stop(signal, evidence);
    default:
      // It is how `timeout` says that it has stopped the job.
      if (exit.status == 124) return failure_with(Cause::preempted, evidence);
      return failure_with(exit.status == 126 || exit.status == 127 ? Cause::user_code : Cause::unknown, evidence);
  }
}

// A SIGKILL is most often the kernel's answer to a lack of memory. Its count of such kills settles the matter.
void weigh_sigkill(Failure& failure, const std::optional<JobExit>& exit) {
  const std::optional<bool> oom_killed = exit ? exit->oom_killed : std::nullopt;
  if (oom_killed == true) {
    failure.evidence += "; the kernel's count of out-of-memory kills rose";
  } else if (oom_killed == false) {
    const Failure before = failure;
    failure = failure_with(Cause::killed, before.evidence + "; the kernel counted no out-of-memory kill");
    failure.rank = before.rank;
    failure.node = before.node;
  } else if (exit && exit->ran_elsewhere) {
    failure.cause = Cause::killed;
    failure.restart_helps = true;
    failure.message = "A process was killed with SIGKILL, and its launcher reports no lack of memory.";
    failure.advice = "Look in that node's kernel log for an out-of-memory kill; else a person or a watchdog sent it.";
  } else {
    failure.message = "A process was killed with SIGKILL, most likely for lack of host memory.";
  }
}

// A job takes a step or two while the scheduler's signal is on its way.
Lines lines_to_judge(const FailureEvidence& evidence, const Circumstances& circumstances) {
  const auto is_schedulers = [](const Evidence& e) {
    return e.proof == Proof::stop || (e.proof == Proof::outside && e.cause == Cause::host_oom) ||
           (e.proof == Proof::cancel && e.line.contains("CANCELLED"));
  };
  const bool has_ended_well = circumstances.reached_total || (circumstances.exit && circumstances.exit->status == 0);
  return !has_ended_well && first(evidence.recent(), is_schedulers) != nullptr ? evidence.recent() : evidence.latest();
}

bool has_died(const Lines& lines, const Circumstances& circumstances) {
  if (circumstances.exit && circumstances.exit->status != 0) return true;
  const bool seems_well = circumstances.exit || circumstances.reached_total;
  return first(lines, [&](const Evidence& e) {
           return e.proves_death && !(seems_well && e.maybe_caught) &&
                  !(circumstances.reached_total && e.before_finish && is_error(e));
         }) != nullptr;
}

}  // namespace

std::optional<Failure> find_root_cause(const FailureEvidence& evidence, const Circumstances& circumstances) {
  Lines lines = lines_to_judge(evidence, circumstances);
  const std::optional<JobExit>& exit = circumstances.exit;
  const auto& nan = circumstances.lasting_non_finite;
  if (!has_died(lines, circumstances)) return nan ? std::optional{failure_over_nan(circumstances)} : std::nullopt;

  // The other tasks go on stepping until srun's signal reaches them.
  if (first_of(evidence.recent(), Proof::teardown) != nullptr) lines = evidence.recent();
  const Evidence* chosen = most_telling(lines);
  const bool signalled = exit && (exit->signal || exit->stop_signal);
  const bool may_be_fallout = exit && chosen != nullptr && chosen->cause == Cause::network;
  if ((is_weak(chosen) || may_be_fallout) && !signalled) {
    Lines recent = exit ? evidence.overtaken() : evidence.recent();
    std::erase_if(recent, [](const Evidence* e) { return !e->proves_death || e->maybe_caught; });
    if (const Evidence* earlier = most_telling(recent); !is_weak(earlier)) {
      chosen = earlier;
      lines = recent;
    }
  }
  if (circumstances.gpu_fault && !(exit && exit->stop_signal) &&
      (chosen == nullptr || chosen->cause != Cause::preempted)) {
    Failure failure = failure_with(Cause::gpu_hardware, *circumstances.gpu_fault);
    if (chosen != nullptr) failure.rank = rank_of(*chosen, lines, evidence.ranks());
    return failure;
  }
  if (nan && (chosen == nullptr || chosen->cause != Cause::non_finite) &&
      (chosen == nullptr || chosen->proof != Proof::outside)) {
    return failure_over_nan(circumstances);
  }
  if (exit && exit->stop_signal && (chosen == nullptr || chosen->proof != Proof::stop)) {
    return failure_of_stop(*exit->stop_signal, "it was sent " + signal_name(*exit->stop_signal));
  }

  // What ended the main process outweighs a mere warning, or an exception that it may have caught.
  const bool by_exit = chosen == nullptr || (signalled && exit->signal != SIGABRT &&
                                             (is_weak(chosen) || !chosen->proves_death || chosen->maybe_caught));
  Contexts contexts = contexts_of_job(evidence, circumstances);
  if (by_exit) contexts.add(evidence.context().stage());
  Failure failure =
      by_exit ? failure_from_exit(*exit, contexts) : failure_from_line(*chosen, lines, evidence.ranks(), contexts);
  const bool by_sigkill = failure.cause == Cause::host_oom &&
                          (by_exit || chosen->proof == Proof::signal || chosen->line.contains("signal: Killed"));
  if (by_sigkill) weigh_sigkill(failure, exit);
  return failure;
}

}  // namespace trainsitter

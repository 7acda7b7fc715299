#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/failure.hpp"
#include "model/finding.hpp"

namespace trainsitter {

// What a line proves about a job's end.
enum class Proof : std::uint8_t {
  harmless,        // Looks like another signature, and is not.
  launch,          // The job starts, or starts its training.
  recovery,        // The job goes on after the error just before.
  output_follows,  // What came before was the scheduler's report, and the job's output comes next.
  closing,         // The job has left its training loop, for whatever reason.
  finish,          // The training came to its end.
  outside,         // The kernel or the scheduler names the cause, which overrides whatever the job made of it.
  fatal,           // The cause, and the job died of it.
  cause,           // The same in an exception. Anywhere else it counts only if the job is known to have died.
  vague,           // The same, but any line that names a cause says more.
  exception,       // Counts only in an exception, and then as much as any ordinary one.
  stop,            // The job was told to stop, and says why. Later errors are fallout.
  cancel,          // The job was told to stop, perhaps because it had already failed.
  teardown,        // The launcher ends the other tasks, since one has failed. Their cancellation is fallout.
  signal,          // A process was killed by a signal.
  symptom,         // A timeout or a broken link: the cause only if nothing explains it.
  echo,            // What the other processes say when one has died.
  wrapper,         // Proves the death and no more.
};

template <>
struct EnumNames<Proof> {
  static constexpr std::string_view names[] = {
      "harmless", "launch",    "recovery", "output_follows", "closing",  "finish", "outside", "fatal", "cause",
      "vague",    "exception", "stop",     "cancel",         "teardown", "signal", "symptom", "echo",  "wrapper"};
};

constexpr bool tells_of_failure(Proof proof) { return proof >= Proof::outside; }

// What a job runs on, or was doing when it printed a line.
enum class Context : std::uint8_t {
  before_first_step,
  mid_run,
  loading_weights,
  preparing_data,
  evaluating,
  saving,
  optimizer_step,
  compiling,
  vllm,
  handled,  // The traceback is one that a library logs and survives.
  amd,
  ascend,
  jax,
  torch,
  tensorflow,
  gpu_in_use,
  cpu_wanted,
};

template <>
struct EnumNames<Context> {
  static constexpr std::string_view names[] = {"before_first_step",
                                               "mid_run",
                                               "loading_weights",
                                               "preparing_data",
                                               "evaluating",
                                               "saving",
                                               "optimizer_step",
                                               "compiling",
                                               "vllm",
                                               "handled",
                                               "amd",
                                               "ascend",
                                               "jax",
                                               "torch",
                                               "tensorflow",
                                               "gpu_in_use",
                                               "cpu_wanted"};
};

// A set of contexts.
class Contexts {
 public:
  void add(Context context) { bits_ |= 1U << static_cast<unsigned>(context); }
  void add(Contexts others) { bits_ |= others.bits_; }
  bool has(Context context) const { return (bits_ >> static_cast<unsigned>(context) & 1U) != 0; }
  bool has_all(Contexts others) const { return (bits_ & others.bits_) == others.bits_; }
  bool has_any(Contexts others) const { return (bits_ & others.bits_) != 0; }
  bool empty() const { return bits_ == 0; }

 private:
  std::uint32_t bits_ = 0;
};

// What a signature says in some contexts. What it leaves out comes from a later case, or from the cause.
struct SignatureCase {
  Contexts when;
  std::optional<Cause> cause;
  std::optional<bool> restart_helps;
  std::string message;
  std::string advice;
};

// A kind of line in a job's output, and what it means.
struct Signature {
  std::string pattern;  // RE2
  std::vector<std::string> examples;
  Proof proof = Proof::cause;
  SignatureCase usual;
  std::vector<SignatureCase> cases;
  bool is_report = false;  // A scheduler may put it above the job's output.

  // With this, the line makes a finding about a job that lives on: once it has come `times` times, in the contexts of
  // `usual.when` and in none of `unless`.
  std::optional<FindingKind> finding;
  std::int64_t times = 1;
  bool every_step = false;  // It must also have come at nearly every step between two readings.
  Contexts unless;
};

}  // namespace trainsitter

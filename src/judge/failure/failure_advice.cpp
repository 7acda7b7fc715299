#include "judge/failure/failure_advice.hpp"

#include <ranges>

namespace trainsitter {

Failure failure_of(Cause cause) {
  const auto make = [&](bool restart_helps, const char* message, const char* advice) {
    return Failure{.cause = cause, .restart_helps = restart_helps, .message = message, .advice = advice};
  };
  switch (cause) {
    case Cause::gpu_oom:
      return make(false, "The GPU ran out of memory.",
                  "Lower the batch size or sequence length, or use gradient checkpointing or sharding. Check that "
                  "nothing else is on that GPU.");
    case Cause::host_oom:
      return make(false, "The job ran out of host memory.",
                  "Ask for more memory, or use fewer loader workers and less prefetching. If use grew over the run, "
                  "look for tensors or batches that are kept.");
    case Cause::shm_exhausted:
      return make(false, "Shared memory (/dev/shm) ran out.",
                  "Enlarge /dev/shm (docker --shm-size, or a memory-backed emptyDir), or use fewer loader workers.");
    case Cause::disk_full:
      return make(false, "A write failed for lack of disk space or quota.",
                  "Free some space, and do not trust the checkpoint that was being written.");
    case Cause::resource_limit:
      return make(false, "The job met a limit on open files, processes or locked memory.",
                  "Compare `ulimit -a` within the job with what it needs.");
    case Cause::storage_io:
      return make(true, "A file system failed to read or write.",
                  "If that recurs, tell its administrators, and keep data and caches on a local disk.");
    case Cause::collective_timeout:
      return make(true, "A collective operation timed out.",
                  "The rank that reports it is usually waiting for another. If it recurs at the same step, look for "
                  "code that only some ranks run, such as a save or an evaluation.");
    case Cause::network:
      return make(true, "A connection between processes failed, and the log shows no dead process to explain it.",
                  "Look in the other nodes' logs for an earlier error. If there is none, check the fabric, "
                  "MASTER_ADDR and NCCL_SOCKET_IFNAME.");
    case Cause::gpu_hardware:
      return make(true, "A GPU had a hardware fault.",
                  "Restart on another GPU or node, and send its administrator the evidence and the kernel's log.");
    case Cause::driver_mismatch:
      return make(false, "The driver, the GPU libraries and the framework do not fit together.",
                  "Install a build of the framework made for this driver and GPU, and check LD_LIBRARY_PATH for "
                  "another CUDA or cuDNN.");
    case Cause::device_assert:
      return make(false, "A GPU kernel failed an assertion or touched memory out of bounds.",
                  "Check token ids and labels against the sizes of the embedding and the output. "
                  "CUDA_LAUNCH_BLOCKING=1 shows the true line.");
    case Cause::port_in_use:
      return make(
          true, "The rendezvous port is taken.",
          "End the earlier job that holds it, or choose another with torchrun's --master-port or --standalone.");
    case Cause::dataloader_crash:
      return make(true, "A data-loader worker failed.",
                  "If it recurs, run with num_workers=0 to see the error and the sample behind it.");
    case Cause::checkpoint_corrupt:
      return make(false, "A checkpoint could not be read.", "Move it aside, and resume from an older one.");
    case Cause::non_finite:
      return make(
          false, "The loss or the gradients became NaN or infinite.",
          "Resume from a checkpoint before it, with a lower learning rate, gradient clipping, or bf16 for fp16.");
    case Cause::preempted:
      return make(true, "The job was stopped from outside.",
                  "Nothing is wrong with the job. Resume from the last checkpoint.");
    case Cause::segfault:
      return make(true, "A process crashed in native code.",
                  "If it recurs at the same place, set PYTHONFAULTHANDLER=1 to see where, and check that compiled "
                  "extensions match the framework's version.");
    case Cause::user_code:
      return make(false, "The job raised an error.", "Fix it before a restart, which would meet it again.");
    case Cause::killed:
      return make(true, "A process was killed with SIGKILL, and not by the kernel for lack of memory.",
                  "Find out who sent it: a person, a scheduler or a watchdog. Resume from the last checkpoint.");
    case Cause::hang:
      return make(true, "The job hung.",
                  "If it recurs at the same place, see the evidence file in the run folder for where each rank was.");
    case Cause::not_resuming:
      return make(
          false, "The job started over instead of resuming, and was stopped before it could overwrite its checkpoints.",
          "Have it load TRAINSITTER_CHECKPOINT, or pass that with --resume-args.");
    case Cause::finding:
      return make(false, "The job was stopped over a finding.", "See that finding's advice.");
    case Cause::unknown:
      break;
  }
  return make(true, "The job failed, and its output does not say why.",
              "Read the last lines of its output, and of each rank's own log if there are any.");
}

Failure failure_by(const Signature& signature, Contexts contexts) {
  SignatureCase said = signature.usual;
  // Backwards, so that the first case has the last word.
  for (const SignatureCase& one : std::views::reverse(signature.cases)) {
    if (!contexts.has_all(one.when)) continue;
    if (one.cause) said.cause = one.cause;
    if (one.restart_helps) said.restart_helps = one.restart_helps;
    if (!one.message.empty()) said.message = one.message;
    if (!one.advice.empty()) said.advice = one.advice;
  }
  Failure failure = failure_of(said.cause.value_or(Cause::unknown));
  failure.restart_helps = said.restart_helps.value_or(failure.restart_helps);
  if (!said.message.empty()) failure.message = said.message;
  if (!said.advice.empty()) failure.advice = said.advice;
  return failure;
}

std::optional<Failure> failure_of_early_end(const Progress& progress) {
  if (progress.finished || !progress.percent()) return std::nullopt;
  Failure failure = failure_of(Cause::unknown);
  failure.message = "The job ended short of its total without saying why, and how it exited could not be seen.";
  failure.evidence = "it ended at " + describe(*progress.position) + ", short of the total";
  failure.advice = "If it was meant to end there, nothing is wrong. Otherwise it was most likely killed.";
  return failure;
}

}  // namespace trainsitter

#include <gmock/gmock.h>

#include <csignal>

#include "support/read_log.hpp"

namespace trainsitter {
namespace {

std::string traceback(std::string_view exception, std::string_view label = "") {
  return fmt::format(
      "{0}Traceback (most recent call last):\n{0}  File \"/app/train.py\", line 9, in <module>\n{0}    "
      "main()\n{0}{1}\n",
      label, exception);
}

// "gpu_oom", "gpu_oom 3" with a rank, or "none".
std::string cause_after_training(const std::string& ending, const std::optional<JobExit>& exit = std::nullopt) {
  const auto failure = judge_pieces({"step 1 loss 2.5\nstep 2 loss 2.4\n", ending}, {}, exit).failure;
  if (!failure) return "none";
  return std::string{name_of(failure->cause)} + (failure->rank ? " " + std::to_string(*failure->rank) : "");
}

TEST(Failure, StepsThatOvertakeATracebackDoNotHideIt) {
  const auto cause_with_steps_after = [](double seconds) {
    SourceAnalysis live{"log", {}};
    TextReader decoder{live.interpreter()};
    live.go_live(time_at(0));
    decoder.feed("step 1 loss 2\n" + traceback("RuntimeError: CUDA out of memory."));
    live.set_arrival(time_at(seconds));
    for (int step = 2; step < 40; ++step) decoder.feed(fmt::format("step {} loss 2\n", step));
    decoder.feed("ERROR:torch.distributed.elastic.multiprocessing.api:failed (exitcode: 1) local_rank: 0 (pid: 7)\n");
    decoder.finish();
    live.finish();
    return live.judge().failure(JobExit{1}, live.judge()).value().cause;
  };
  EXPECT_EQ(cause_with_steps_after(0.1), Cause::gpu_oom);
  EXPECT_EQ(cause_with_steps_after(600), Cause::unknown);
}

TEST(Failure, AClosingLineShortOfTheTotalIsNoFinish) {
  const std::string closing = "{'train_runtime': 3.1, 'train_samples_per_second': 9.0, 'train_loss': 2.4}\n";
  EXPECT_FALSE(judge_log("step 34/100000 loss 2\nstep 35/100000 loss 2\n" + closing).progress.finished);
  EXPECT_TRUE(judge_log("step 34 loss 2\nstep 35 loss 2\n" + closing).progress.finished);
  EXPECT_TRUE(judge_log("step 34/100000 loss 2\nstep 35/100000 loss 2\nEarly stopping\n" + closing).progress.finished);
}

TEST(Failure, Exceptions) {
  const std::pair<const char*, const char*> cases[] = {
      {"torch.OutOfMemoryError: HIP out of memory. Tried to allocate 2.00 GiB", "gpu_oom"},
      {"tensorflow.python.framework.errors_impl.ResourceExhaustedError: Graph execution error:", "gpu_oom"},
      {"RuntimeError: Triton Error [CUDA]: out of memory", "gpu_oom"},
      {"MemoryError: std::bad_alloc: out_of_memory: CUDA error at: /rmm/resource.hpp", "gpu_oom"},
      {"RuntimeError: cuFFT error: CUFFT_ALLOC_FAILED", "gpu_oom"},
      {"socket.gaierror: [Errno -2] Name or service not known", "network"},
      {"huggingface_hub.errors.HfHubHTTPError: 429 Client Error: Too Many Requests", "network"},
      {"huggingface_hub.errors.HfHubHTTPError: 404 Client Error: Not Found", "user_code"},
      {"cv2.error: OpenCV(4.9.0) resize.cpp:4152: error: (-215:Assertion failed) !ssize.empty()", "user_code"},
      {"ValueError: Expected parameter loc (Tensor of shape (2,)) of distribution Normal() to satisfy the constraint "
       "Real(), but found invalid values:",
       "non_finite"},
      {"EOFError: Ran out of input", "user_code"},
      {"  File \"/x/torch/serialization.py\", line 1, in _legacy_load\nEOFError: Ran out of input",
       "checkpoint_corrupt"},
      {"RuntimeError: Resource exhausted: Ran out of memory in memory space hbm.", "gpu_oom"},
      {"RuntimeError: in a kernel\ncuda failed with error 2 out of memory.", "gpu_oom"},
      {"UnimplementedError: Graph execution error:\nDNN library is not found.", "driver_mismatch"},
      {"RuntimeError: DataLoader 2 workers exit unexpectedly, pids: 5, 6", "dataloader_crash"},
      {"RuntimeError: write(): fd 9 failed with Input/output error", "storage_io"},
      {"FatalError: `Segmentation fault` is detected by the operating system.", "segfault"},
      {"MemoryError", "host_oom"},
      {"RuntimeError: unable to write to file </torch_12_34>: No space left on device (28)", "shm_exhausted"},
      {"OSError: [Errno 122] Disk quota exceeded", "disk_full"},
      {"RuntimeError: Timed out waiting 1800000ms for recv operation to complete", "collective_timeout"},
      {"torch.distributed.DistStoreError: Timed out after 901 seconds waiting for clients. 1/2 clients joined.",
       "network"},
      {"RuntimeError: CUDA error: uncorrectable NVLink error detected during the execution", "gpu_hardware"},
      {"RuntimeError: CUDA error: no kernel image is available for execution on the device", "driver_mismatch"},
      {"ImportError: libcudnn.so.9: cannot open shared object file: No such file or directory", "driver_mismatch"},
      {"torch.AcceleratorError: CUDA error: device-side assert triggered", "device_assert"},
      {"OSError: [Errno 98] Address already in use", "port_in_use"},
      {"RuntimeError: DataLoader worker (pid(s) 5, 6) exited unexpectedly", "dataloader_crash"},
      {"_pickle.UnpicklingError: invalid load key, '\\x00'.", "checkpoint_corrupt"},
      {"ValueError: loss is NaN at step 3", "non_finite"},
      {"KeyboardInterrupt", "preempted"},
      {"errors_impl.ResourceExhaustedError: ckpt/x; No space left on device [Op:SaveV2]", "disk_full"},
      {"OSError: [Errno 116] Stale file handle", "storage_io"},
      {"queue.Empty", "user_code"},
      {"AssertionError", "user_code"},
  };
  for (const auto& [exception, cause] : cases)
    EXPECT_EQ(cause_after_training(traceback(exception)), cause) << exception;
}

TEST(Failure, EchoesDoNotWin) {
  const std::string closed = traceback("RuntimeError: Connection closed by peer [10.0.0.1]:5", "[rank0]: ");
  const std::string timeout = "[rank2]:[E101] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=1)\n";
  const std::string launcher = traceback("torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ");
  const struct {
    const char* name;
    std::string log;
    const char* want;
  } cases[] = {
      {"an echo first", closed + traceback("KeyError: 'x'", "[rank1]: ") + launcher, "user_code 1"},
      {"a signal that only the launcher saw",
       closed + "failed (exitcode: -11) local_rank: 1 (pid: 7) of binary\n" + launcher, "segfault 1"},
      {"a rank on another node",
       "failed (exitcode: -9) local_rank: 1 (pid: 7)\n rank : 9 (local_rank: 1)\n exitcode : -9 (pid: 7)\n",
       "host_oom 9"},
      {"a timeout alone", timeout + closed + launcher, "collective_timeout 2"},
      {"a timeout explained", timeout + traceback("RuntimeError: CUDA out of memory.", "3: "), "gpu_oom 3"},
      {"the kernel has the last word",
       traceback("RuntimeError: CUDA error: unspecified launch failure") + "NVRM: Xid (PCI:0000:01:00): 79, pid=1\n",
       "gpu_hardware"},
      {"fallout of a time limit",
       "slurmstepd: error: *** JOB 1 ON n1 CANCELLED AT 2026-01-01T00:00:00 DUE TO TIME LIMIT ***\n" +
           traceback("KeyError: 1"),
       "preempted"},
      {"a crash before the time limit",
       traceback("KeyError: 1") + "*** JOB 1 ON n1 CANCELLED AT 2026-01-01T00:00:00 DUE TO TIME LIMIT ***\n",
       "user_code"},
      {"a late reading from another rank",
       traceback("KeyError: 1", "[rank1]: ") + "step 3 loss 2.3\n" + closed + launcher, "user_code 1"},
      {"a warning before a typo",
       "WARNING: CUDA out of memory, trying a smaller batch\n" + traceback("NameError: name 'x' is not defined"),
       "user_code"},
      {"a mistake behind NCCL's error",
       traceback("DistBackendError: NCCL error\nncclInternalError: Internal check failed.\nLast error:\nDuplicate GPU "
                 "detected : rank 2 and rank 0 both on CUDA device f5000"),
       "user_code"},
      {"a sentence with a comma", "Loss is nan, stopping training\n", "non_finite"},
      {"the cause after its symptom",
       "[rank1]: DistBackendError: NCCL error, unhandled system error\n[rank1]: Error while creating shared memory "
       "segment /dev/shm/nccl-a\n",
       "shm_exhausted 1"},
      {"printed into a bar", " 5%|##Memory access fault by GPU node-1 on address 0x1.00:09, 5it/s]\n", "device_assert"},
      {"a label with no space after it",
       "[default2]:Traceback (most recent call last):\n[default2]:  File \"/x/torch/serialization.py\", line 1, in "
       "load\n[default2]:EOFError: Ran out of input\n",
       "checkpoint_corrupt 2"},
      {"printed onto a bar", " 5%|# | 5/99 [00:01<00:09, 5it/s]Killed\n", "host_oom"},
  };
  for (const auto& c : cases) EXPECT_EQ(cause_after_training(c.log), c.want) << c.name;
}

TEST(Failure, SlurmSaysWhyItCancelledAStep) {
  const auto cancelled = [](std::string_view why) {
    return fmt::format(
        "0: [2026-01-01T00:00:00.001] error: *** STEP 4.0 ON n1 CANCELLED AT 2026-01-01T00:00:00 {} ***\n", why);
  };
  const std::string teardown = cancelled("DUE TO TASK FAILURE");
  const struct {
    const char* name;
    std::string log;
    const char* want;
  } cases[] = {
      {"a teardown blames no task", teardown, "unknown"},
      {"after a task exited", "srun: error: n2: task 1: Exited with exit code 1\n" + teardown, "unknown 1"},
      {"after a task was killed", "srun: error: n2: task 1: Killed\nstep 3 loss 2.3\n" + teardown, "host_oom 1"},
      {"after an exception", traceback("KeyError: 1") + teardown, "user_code"},
      {"the other tasks' end is fallout", teardown + "srun: error: n1: task 0: Terminated\n", "unknown"},
      {"scancel", cancelled("DUE to SIGNAL Terminated"), "preempted"},
      {"scancel with SIGKILL is no lack of memory", cancelled("DUE to SIGNAL Killed"), "preempted"},
      {"a node's failure", cancelled("DUE TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS"), "preempted"},
  };
  for (const auto& c : cases) EXPECT_EQ(cause_after_training(c.log), c.want) << c.name;
}

TEST(Failure, SrunsOwnCancellationIsFallout) {
  const std::string teardown = "srun: launch/slurm: _step_signal: Terminating StepId=4.0\n";
  const std::string cancelled = "0: slurmstepd: error: *** STEP 4.0 ON n1 CANCELLED AT 2026-01-01T00:00:00 ***\n";
  const std::string killed = "srun: error: n2: task 1: Killed\n";
  const std::string exited = "srun: error: n2: task 1: Exited with exit code 1\n";
  EXPECT_EQ(cause_after_training(killed + teardown + "step 3 loss 2.3\n" + cancelled), "host_oom 1");
  EXPECT_EQ(cause_after_training(exited + teardown + cancelled), "unknown 1");
  EXPECT_EQ(cause_after_training(teardown), "unknown");
  EXPECT_EQ(cause_after_training(cancelled + exited + teardown), "preempted");
}

TEST(Failure, WhatTheJobSurvivedIsNone) {
  const std::string oom = traceback("RuntimeError: CUDA out of memory.");
  for (const std::string& log :
       {oom + "step 3 loss 2.3\n", "Exception ignored in: <function __del__>\n" + oom, "Retry attempt failed:\n" + oom,
        traceback("AssertionError: can only test a child process"),
        std::string{"Traceback (most recent call last):\n  File \"util.py\", line 2, in "
                    "_run_finalizers\nOSError: [Errno 16] Device or resource busy\n"},
        "step 3/3 loss 2.3\n" + oom + "Training completed successfully.\n",
        std::string{"WARNING: CUDA out of memory, skipping the batch\n"},
        std::string{"sample: \"Killed by a Segmentation fault in the story\"\n"}}) {
    EXPECT_EQ(cause_after_training(log), "none") << log;
  }
}

// One that does not begin at the program's top.
std::string inner_traceback(std::string_view exception, std::string_view frame = "/app/score.py\", line 4, in score") {
  return fmt::format("Traceback (most recent call last):\n  File \"{}\n    work()\n{}\n", frame, exception);
}

TEST(Failure, LooksThroughWhatIsRaisedAgain) {
  const auto caused = [](std::string_view first, std::string_view second) {
    return inner_traceback(first) + "\nThe above exception was the direct cause of the following exception:\n\n" +
           traceback(second);
  };
  const struct {
    const char* name;
    std::string log;
    const char* want;
  } cases[] = {
      {"from a loader worker",
       traceback("HTTPError: Caught HTTPError in DataLoader worker process 0.") + "Original " +
           inner_traceback("HTTPError: 503 Server Error: Service Unavailable"),
       "503 Server Error"},
      {"from Ray",
       traceback("ray.exceptions.RayTaskError(KeyError): ray::Worker.step() (pid=7, ip=10.0.0.1)") +
           "  File \"/app/worker.py\", line 3, in step\n    row['a']\nKeyError: 'a'\n",
       "KeyError: 'a'"},
      {"around a known one", caused("OSError: [Errno 5] Input/output error", "RuntimeError: cannot load"), "Errno 5"},
      {"in a wrapper", caused("KeyError: 'rope'", "RuntimeError: Engine core initialization failed."), "rope"},
      {"of two ordinary ones", caused("KeyError: 'a'", "ValueError: no such column"), "no such column"},
      {"a vague error, explained",
       "k.cu:9: f: block: [0,0,0], thread: [1,0,0] Assertion `i < n` failed.\n" +
           traceback("RuntimeError: CUDA error: CUBLAS_STATUS_EXECUTION_FAILED"),
       "Assertion"},
  };
  for (const auto& c : cases)
    EXPECT_THAT(judge_log(c.log).failure.value_or(Failure{}).evidence, testing::HasSubstr(c.want)) << c.name;
}

TEST(Failure, IsJudgedInItsContext) {
  const std::string later = "step 400 loss 2.5\nstep 500 loss 2.4\n";
  const std::string oom = "torch.OutOfMemoryError: CUDA out of memory.";
  const std::string launch = traceback("RuntimeError: CUDA error: unspecified launch failure");
  const std::string timeout = "[Rank 1] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=3)\n";
  const std::string tokenizing = "Map:   4%|#    | 4000/100000 [29:00<11:36:00, 2.30 examples/s]";
  const struct {
    const char* name;
    std::string log;
    Cause cause;
    bool restart_helps;
    const char* advice;
  } cases[] = {
      {"memory, in a step", traceback(oom), Cause::gpu_oom, false, "Lower the batch"},
      {"memory, for weights", inner_traceback(oom, "/x/m.py\", line 4, in from_pretrained"), Cause::gpu_oom, false,
       "smaller batch will not help"},
      {"memory, after the weights", "loading weights file a.bin\n" + traceback(oom), Cause::gpu_oom, false,
       "Lower the batch"},
      {"killed over weights", "loading weights file a.bin\nKilled\n", Cause::host_oom, false, "its own copy"},
      {"a kernel, at once", launch, Cause::device_assert, false, "CUDA_LAUNCH_BLOCKING"},
      {"a kernel, later", later + launch, Cause::gpu_hardware, true, "Xid"},
      {"a kernel on AMD", later + traceback("RuntimeError: HIP error: unspecified launch failure"), Cause::gpu_hardware,
       true, "amdgpu"},
      {"a crash at once", "Segmentation fault\n", Cause::segfault, false, "before the first step"},
      {"a crash later", later + "Segmentation fault\n", Cause::segfault, true, "If it recurs"},
      {"a timeout later", later + timeout, Cause::collective_timeout, true, "waiting for another"},
      {"a timeout on a peer's bar", tokenizing + timeout, Cause::collective_timeout, false, "Prepare the data"},
      {"a timeout below it", tokenizing + "\n" + timeout, Cause::collective_timeout, false, "Prepare the data"},
      {"NaN from the start", "step 1 loss nan\nstep 2 loss nan\nstep 3 loss nan\nstep 4 loss nan\n", Cause::non_finite,
       false, "nothing to go back to"},
  };
  for (const auto& c : cases) {
    const Failure failure = judge_log(c.log).failure.value_or(Failure{.cause = Cause::unknown});
    EXPECT_EQ(name_of(failure.cause), name_of(c.cause)) << c.name;
    EXPECT_EQ(failure.restart_helps, c.restart_helps) << c.name;
    EXPECT_THAT(failure.advice, testing::HasSubstr(c.advice)) << c.name;
  }
}

TEST(Failure, TellsTheDeadFromTheLiving) {
  const std::string before = "step 1 loss 2.5\nstep 2 loss 2.4\n";
  const std::string after = "step 3 loss 2.3\nstep 4 loss 2.2\n";
  const std::string logged = inner_traceback("ValueError: bad answer 1");
  const std::string time_up = "*** JOB 1 ON n1 CANCELLED AT 2026-01-01T00:00:00 DUE TO TIME LIMIT ***\n";
  const std::string report = "TERM_MEMLIMIT: job killed\nExited with exit code 130.\nThe output (if any) follows:\n";
  const std::string relaunch = traceback("KeyError: 1") + "Starting experiment\n";
  const struct {
    const char* name;
    std::string log;
    const char* want;
  } cases[] = {
      {"a traceback cut short", before + logged, "user_code"},
      {"one that it has survived before", before + logged + after + inner_traceback("ValueError: bad answer 2"),
       "none"},
      {"another kind after it", before + logged + after + inner_traceback("KeyError: 1"), "user_code"},
      {"the same kind, uncaught", before + logged + after + traceback("ValueError: bad answer 2"), "user_code"},
      {"killed after a survived one", before + logged + after + logged + "Killed\n", "host_oom"},
      {"one that it says it will retry", before + logged + "Retrying in 2s\n", "none"},
      {"glued to a reading", before + "step 3 loss 2.3Segmentation fault (core dumped)\n", "segfault"},
      {"with a bar after it", before + traceback("KeyError: 'a' 5%|# | 5/99 [00:01<00:09, 5it/s]"), "user_code"},
      {"a summary from a finally", before + "Exception during training:\n" + logged + "Total training time: 1:00\n",
       "user_code"},
      {"a step after the time limit", before + time_up + "step 3 loss 2.3\n", "preempted"},
      {"requeued after it", before + after + time_up + "step 2 loss 2.4\n", "none"},
      {"LSF's report above", report + before + after, "host_oom"},
      {"and a later job's", report + before + "Successfully completed.\nThe output (if any) follows:\n" + after,
       "none"},
      {"PBS's report above", "=>> PBS: job killed: walltime 61 exceeded limit 60\n" + before + after, "preempted"},
      {"a later launch with no result yet", before + relaunch, "user_code"},
      {"a later launch got past it", before + relaunch + "test loss: 2.2\n", "none"},
      {"a later launch failed otherwise",
       traceback("OSError: Too many open files") + traceback("ChildFailedError: ") + "Starting experiment\n" +
           traceback("RuntimeError: CUDA out of memory."),
       "gpu_oom"},
  };
  for (const auto& c : cases) {
    const auto failure = judge_log(c.log).failure;
    EXPECT_EQ(failure ? name_of(failure->cause) : "none", c.want) << c.name;
  }
}

TEST(Failure, AnEarlyStopIsAFinish) {
  const auto finishes = [](const std::string& line) {
    return judge_log("step 1/9 loss 2.5\nstep 2/9 loss 2.4\n" + line + "\n").progress.finished;
  };
  for (const char* line :
       {"Early stopping", "stopped_early: out of budget", "Epoch 2: early stopping",
        "[INFO] Early stopping triggered after 2 epochs.",
        "Monitored metric val_loss did not improve in the last 3 records. Signaling Trainer to stop."})
    EXPECT_TRUE(finishes(line)) << line;
  for (const char* line : {"Early stopping counter: 2 out of 7", "callbacks: early stopping", "No early stopping.",
                           "Early stopping after 10 epochs without improvement is enabled", "stop_early: False"})
    EXPECT_FALSE(finishes(line)) << line;
}

TEST(Failure, AnAbortAtExitHasItsOwnAdvice) {
  const auto failure = judge_log("step 9/9 loss 2\nterminate called without an active exception\n").failure;
  ASSERT_TRUE(failure);
  EXPECT_THAT(failure->advice, testing::HasSubstr("destroy_process_group"));
}

TEST(Failure, ALiveRunKnowsMore) {
  const struct {
    const char* name;
    std::string log;
    JobExit exit;
    const char* want;
  } cases[] = {
      {"a clean end", "", {}, "none"},
      {"status 0 after a crash", traceback("KeyError: 1"), {}, "user_code"},
      {"no word of why", "", {.status = 7}, "unknown"},
      {"a silent segfault", "", {.status = 139, .signal = SIGSEGV}, "segfault"},
      {"the kernel's kill", "", {.status = 137, .signal = SIGKILL, .oom_killed = true}, "host_oom"},
      {"someone's kill", "", {.status = 137, .signal = SIGKILL, .oom_killed = false}, "killed"},
      {"someone's kill of a rank",
       "failed (exitcode: -9) local_rank: 1 (pid: 7)\n",
       {.status = 1, .oom_killed = false},
       "killed 1"},
      {"told to stop", traceback("KeyError: 1"), {.status = 1, .stop_signal = SIGTERM}, "preempted"},
  };
  for (const auto& c : cases) EXPECT_EQ(cause_after_training(c.log, c.exit), c.want) << c.name;
}

TEST(Failure, NamesThePlaceAndHidesSecrets) {
  const auto failure = judge_log(traceback("ValueError: bad token=hunter2 \x07")).failure;
  ASSERT_TRUE(failure);
  EXPECT_THAT(failure->message, testing::HasSubstr("train.py:9"));
  EXPECT_EQ(failure->evidence, "ValueError: bad token=***");
  EXPECT_FALSE(failure->restart_helps);
}

}  // namespace
}  // namespace trainsitter

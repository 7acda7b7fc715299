#include "judge/failure/failure_signatures.hpp"

#include <re2/set.h>

#include <algorithm>
#include <vector>

namespace trainsitter {
namespace {

using enum Cause;
using enum Proof;

constexpr std::string_view unanswered =
    "A service or file system that the job depends on did not answer. If that recurs, keep the data on a local disk.";

// To teach trainsitter another message, add a row here and a case to failure_test.cpp.
// clang-format off
constexpr FailureSignature signatures[] = {
  {harmless, unknown, R"(The caller indicates that this is not a failure|attempting to recover from OOM)"},
  {harmless, unknown, R"(Address family not supported by protocol|Unable to register cu\w+ factory)"},
  {harmless, unknown, R"(Could not load dynamic library 'libnvinfer|Unable to initialize backend '(rocm|tpu))"},
  {harmless, unknown, R"(AssertionError: can only test a child process)"},  // A loader's copy in a forked worker.
  {harmless, unknown, R"(Xid \([^)]*\): (13|31|43|45),)"},  // Faults of a program, which it reports itself.

  {finish, unknown, R"(`Trainer\.fit` stopped: `max_(epochs|steps))"},
  {closing, unknown, R"(\btrain_runtime\b.*\btrain_loss\b|\btrain_(samples|steps)_per_second\b|`Trainer\.fit` stopped: `max_|\d epochs completed in|Total training time)"},
  {closing, unknown, R"((?i)(^|[\]|:>*=-] ?)(training|fine-?tuning|optimization|run) (is |has )?(complete|completed|finished|done|ended)( successfully)?(\W*$|[.!,] | in \d| after \d))"},
  {closing, unknown, R"((?i)(^|[\]|:>*=-] ?)(done|finished|completed|end of) training(\W*$| in \d| \|)|训练(完成|结束)\W*$)"},
  {finish, unknown, R"((?i)(^|\] ?| - |epoch \d+: )(early stopping( (was |is )?triggered)?|stopping (training )?early)( (at|after) (epoch |step )?\d+( epochs| steps)?)?[.!]*\s*$)"},
  {finish, unknown, R"(Signaling Trainer to stop|Training stopped early as no improvement)"},

  {outside, host_oom, R"(oom[_-]kill event|Out of memory: Kill(ed)? process|Memory cgroup out of memory|invoked oom-killer)"},
  {outside, host_oom, R"(srun: error: .*: Out Of Memory|\bOOMKilled\b|[Ee]xceeded (job|step) memory limit|TERM_MEMLIMIT|PBS: job killed: v?mem)"},
  {outside, gpu_hardware, R"(NVRM: Xid|GPU has fallen off the bus|Unable to determine the device handle for GPU|GPU is lost)"},

  {stop, preempted, R"(DUE TO TIME LIMIT|TERM_RUNLIMIT|PBS: job killed: walltime|\bDeadlineExceeded\b)",
   "Resume from the last checkpoint, and ask for more time or have the job requeued."},
  {stop, preempted, R"(DUE TO (PREEMPTION|JOB REQUEUE|NODE FAILURE)|TERM_(PREEMPT|OWNER|ADMIN)\b|UncompletedJobError: .*timed-out|Exiting gracefully after preemption|[Ss]pot [Ii]nstance (interruption|termination)|\bPod was (evicted|terminated in response))"},
  {teardown, unknown, R"(srun: .*Terminating (StepId=|job step )\d|CANCELLED AT .* DUE TO TASK FAILURE)"},
  {cancel, preempted, R"(\*\*\* (JOB|STEP) \S+ (ON \S+ )?CANCELLED|SignalException: Process \d+ got signal|Received (Signals\.SIG\w+|\d+) death signal)"},
  {cancel, preempted, R"(failed \(exitcode: -(1|2|15)\)|exits with return code = -15|terminated with signal SIGTERM|died with <Signals\.SIGTERM|(^|\]|\d )Terminated(\s\s|\s*$)|SIGTERMException|\*\*\* \[.*\] (Terminated|Interrupt)$|(Error|Exception|Exit): .{0,40}(?i:received|caught|got) (signal )?SIG(TERM|INT)\b)"},
  {cancel, preempted, R"((^|[\s\]])KeyboardInterrupt\s*$|Detected KeyboardInterrupt, attempting graceful shutdown)", "Someone interrupted it. Resume from the last checkpoint."},

  // Sizes read from a collective that was aborted or mismatched.
  {symptom, collective_timeout, R"(Tried to allocate more than 1EB)"},
  {cause, disk_full, R"(ResourceExhaustedError.*(No space left|Disk quota))"},
  {cause, gpu_oom, R"((CUDA|HIP|XPU|MPS backend|NPU) out of memory|(CUDA|HIP)( driver)? [Ee]rror: out of memory|\[(CUDA|HIP)\]: out of memory|out_of_memory: CUDA|torch\.(cuda\.)?OutOfMemoryError|(?i:cuda|hip) failure (\d+ )?'out of memory')"},
  {cause, gpu_oom, R"(CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation|hipErrorOutOfMemory|HSA_STATUS_ERROR_OUT_OF_RESOURCES|\b(CU|HIP)[A-Z_]+_ALLOC_FAILED|DEVICE_ALLOCATION_FAILED|[Ff]ailed to (CUDA [cm]alloc|cudaMalloc)|cudaMalloc failed)"},
  {cause, gpu_oom, R"(Ran out of memory in memory space|cuda failed with error 2\b|THCudaCheck FAIL .*: out of memory|No executable batch size found|Free memory on device .* is less than desired)"},
  {fatal, gpu_oom, R"(^Error out of memory at line \d+ in file|Check failed: .*cudaSuccess \(2 vs\. 0\)|GPUassert: out of memory)"},
  {cause, gpu_oom, R"(RESOURCE_EXHAUSTED: .*([Oo]ut of memory|allocat|memory space)|ResourceExhaustedError|OOM when allocating tensor|Allocator \(GPU\w*\) ran out of memory|Out of memory error on GPU|cupy\.cuda\.memory\.OutOfMemoryError|No available memory for the cache blocks|cuda runtime error \(2\))"},

  {cause, shm_exhausted, R"(insufficient shared memory|out of shared memory|is killed by signal: Bus error|unable to (write to|resize) file </(dev/shm/)?torch_|unable to allocate shared memory|(creating|attaching to) shared memory segment|failed to extend /dev/shm|shm\w*\.(h|cc):\d+ NCCL WARN .*No space left|No space left on device.*/dev/shm|/dev/shm.*No space left on device)"},
  {cause, host_oom, R"(is killed by signal: Killed|DefaultCPUAllocator: (can't allocate|not enough) memory|(^|[\s.])_?(Array|Arrow)?MemoryError(:|$)|std::bad_alloc|^memory allocation of \d+ bytes failed|LLVM ERROR: out of memory|Cannot allocate memory|RayOutOfMemoryError|ray\.exceptions\.OutOfMemoryError|node running low on memory)"},
  {cause, disk_full, R"(No space left on device|Disk quota exceeded|StorageFull|PytorchStreamWriter failed writing|unexpected pos \d+ vs \d+|Not enough (free )?disk space|database or disk is full|File too large|basic_ios::clear: iostream error)"},

  {cause, gpu_hardware, R"([Uu]ncorrectable (ECC|NVLink)|ECC_UNCORRECTABLE|NVLINK_UNCORRECTABLE|cudaErrorECC|Invalid access of peer GPU memory over nvlink|GPU requires reset|HW Exception by GPU node|amdgpu: GPU reset|GPU Hang)"},
  {cause, gpu_hardware, R"(CUDA-capable device\(s\) is/are busy or unavailable|CUDA unknown error|CUDA error: unknown error|the launch timed out and was terminated|Error 802: system not yet initialized)"},
  {cause, driver_mismatch, R"(NVIDIA driver on your system is too old|driver version is insufficient|Driver/library version mismatch|forward compatibility was attempted|unsupported display driver / cuda driver|CUDA_ERROR_(SYSTEM_DRIVER_MISMATCH|UNSUPPORTED_PTX_VERSION|NO_BINARY_FOR_GPU)|Found no NVIDIA driver|Torch not compiled with CUDA enabled)"},
  {cause, driver_mismatch, R"(no kernel image is available|is not compatible with the current PyTorch installation|PTX was compiled with an unsupported toolchain|Unsupported \.version|Unsupported gpu architecture|hipErrorNoBinaryForGpu|(HIP|CUDA) error: invalid device function|device kernel image is invalid)"},
  {cause, driver_mismatch, R"(Loaded runtime CuDNN library|cuDNN version incompatibility|CUDNN_STATUS_(SUBLIBRARY_)?VERSION_MISMATCH|CUDNN_STATUS_SUBLIBRARY_LOADING|CUDAMismatchException|compiled with different CUDA (major )?versions|detected CUDA version .* mismatches|[Oo]utdated \w+ installation found)"},
  {cause, driver_mismatch, R"(lib(cuda|cudart|cudnn|cublas|cusparse|nccl|nvrtc|cupti|amdhip)\w*\.so[.\d]*: (cannot open shared object|undefined symbol)|undefined symbol: (__nvJitLink|nccl|cuda|cublas|cudnn)|Could not load library libcudnn|Cannot load symbol cu(dnn|blas)|DNN library (is not found|initialization failed))"},
  {cause, device_assert, R"(device-side assert triggered|thread: \[[\d,]+\] Assertion|illegal memory access|illegal instruction was encountered|CUDA error: misaligned address|CUDA_ERROR_(ILLEGAL_ADDRESS|ASSERT|MISALIGNED_ADDRESS)|cudaErrorIllegalAddress|HSA_STATUS_ERROR_(EXCEPTION|MEMORY_APERTURE))"},
  {fatal, device_assert, R"(Memory access fault by GPU node)"},
  {signal, device_assert, R"(unspecified launch failure|CUDA_ERROR_LAUNCH_FAILED)",
   "Rerun with CUDA_LAUNCH_BLOCKING=1 to find the kernel. If it strikes at random, look in dmesg for an Xid: the GPU may be at fault."},

  {cause, port_in_use, R"((?i:address already in use)|EADDRINUSE|on port .* another process is utilizing it|server socket has failed to (listen|bind))"},
  {cause, checkpoint_corrupt, R"(PytorchStreamReader failed (reading|locating)|Error while deserializing header|UnpicklingError: (invalid load key|pickle data was truncated)|unexpected EOF, expected \d+ more bytes|Invalid magic number; corrupt file|storage has wrong (byte )?size|BadZipFile|Unable to (synchronously )?open file \((truncated file|file signature not found|bad object header)|DataLossError.*(checkpoint|table file|[Cc]hecksum|sstable)|Unable to load weights from pytorch checkpoint|Expected hasRecord\("version"\))"},
  {cause, non_finite, R"(loss scale already at minimum|Minimum loss scale reached|[Ff]ound (NaN|Inf|nan|inf)\b.* in (local )?(grad|forward|loss)|Unexpected result (nan|inf)|returned nan values in its|FloatingPointError|NanLossDuringTrainingError|Tensor had (NaN|Inf) values|total norm .* is non-finite|probability tensor contains either `inf`, `nan`|Input contains NaN|gradients are Nan/Inf)"},
  {cause, non_finite, R"((?i)(Error|Exception): .*(\b(nan|non-finite|infinite)\b.*\b(loss|gradients?)\b|\b(loss|gradients?)\b.*\b(nan|non-finite|not finite|infinite)\b))"},
  {cause, non_finite, R"(Expected parameter \w+ .* satisfy the constraint (IndependentConstraint\()?Real\(|matrix contains invalid numeric entries|Nan in summary histogram|input matrix contained non-finite)"},
  {fatal, non_finite, R"(Loss is (nan|inf), stopping training|Invalid loss, terminating training|Monitored metric .* is not finite)"},

  {echo, preempted, R"(is killed by signal: (Terminated|Interrupt|Hangup))"},
  {cause, dataloader_crash, R"(DataLoader worker \(pid \d+\) is killed by signal|Unexpected (segmentation fault|floating-point exception) encountered in worker|DataLoader timed out after)"},
  {cause, dataloader_crash, R"(received \d+ items of ancdata|Too many open files\. Communication with the workers)",
   "The loader ran out of file descriptors. Raise `ulimit -n`, or call torch.multiprocessing.set_sharing_strategy('file_system')."},
  {cause, dataloader_crash, R"(DataLoader worker \(pid(\(s\))? [\d, ]+\) exited unexpectedly|DataLoader \d+ workers exit unexpectedly|Pin memory thread exited unexpectedly)"},

  {fatal, user_code, R"(^\S+: error: (unrecognized arguments|the following arguments|argument )|python[\d.]*: (can't open file|No module named))"},
  {cause, user_code, R"(: command not found$)"},
  {fatal, user_code, R"(Duplicate GPU detected : rank \d+ and rank \d+)",
   "Two ranks use one GPU. Start no more ranks than there are GPUs, and have each set its device from LOCAL_RANK."},
  {cause, user_code, R"(undefined symbol: _ZN?K?(3c10|2at|5torch))",
   "A compiled extension was built for another version of PyTorch. Build or install it again for this one."},

  {signal, segfault, R"((exitcode ?: |return code = )-11\b|Signal 11 \(SIGSEGV\)|signal SIGSEGV|Signals\.SIGSEGV|exited on signal 11|Caught signal 11|Fatal Python error: Segmentation fault|\*\*\* SIGSEGV|(^|\]|\d:? )Segmentation fault(\s+\(core dumped\)|\s\s|\s*$)|exit (code|status) 139\b)"},
  {signal, segfault, R"(^(double free or corruption|free\(\): invalid|malloc\(\): |corrupted (size|double-linked)|munmap_chunk\(\)|\*\*\* (stack smashing|buffer overflow) detected))"},
  {signal, segfault, R"((exitcode ?: |return code = )-8\b|(^|\d:? )Floating point exception(\s*\(core dumped\)|\s\s|\s*$)|\] Signal: Segmentation fault \(11\)|^Windows fatal exception: access violation|(status|code):? (3221225477|-1073741819)\b|`Segmentation fault` is detected)"},
  {signal, segfault, R"((exitcode ?: |return code = )-4\b|(^|\d )Illegal instruction(\s+\(core dumped\)|\s*$))",
   "A library uses instructions that this CPU lacks. Install a build made for this machine."},
  {signal, host_oom, R"((exitcode ?: |return code = )-9\b|Signal 9 \(SIGKILL\)|signal SIGKILL|Signals\.SIGKILL|exited on signal 9|(^|\]|\d:? )Killed(\s\s|\s*$)|(?i:exit (code|status):?) 137\b)"},
  {signal, shm_exhausted, R"((exitcode ?: |return code = )-7\b|signal SIGBUS|Fatal Python error: Bus error|(^|\]|\d:? )Bus error(\s+\(core dumped\)|\s\s|\s*$))"},

  {symptom, collective_timeout, R"(Watchdog caught collective operation timeout|Timed out waiting \d+ ?ms for (send|recv)|failed to pass monitoredBarrier|watchdog got stuck|Timeout at NCCL work|Heartbeat monitor timed out|Barrier timed out|Termination timeout for|Expected \d+ threads to join the rendezvous|waiting for missing ranks|gloo\S* (Read|Write) timeout|Application timeout caused pair closure|is stalled for longer than \d+ seconds\. Will shutdown)"},
  {symptom, network, R"(NET/(IB|OFI) ?:.*(completion|error|[Ff]ailed)|Call to ibv_\w+ failed|client socket has (timed out|failed to connect)|Rendezvous(Connection|Timeout|State)Error|DistStoreError|DistNetworkError: (Connection timed out|The client)|Timed out (initializing process group|after \d+ seconds waiting for clients)|Socket Timeout|connectFullMesh failed|No route to host|Network is unreachable|no socket interface found|socketStartConnect|socketPollConnect|failed to connect to all addresses|NCCL WARN .*Connection (timed out|refused)|ncclSystemError|NCCL.*unhandled system error)"},
  {symptom, network, R"(EndpointConnectionError|ReadTimeout(Error)?:|ConnectTimeout(Error)?:|requests\.exceptions\.(ConnectionError|ChunkedEncodingError)|Max retries exceeded with url|Temporary failure in name resolution|50[234] Server Error|Stale file handle|Transport endpoint is not connected)", unanswered},
  {symptom, network, R"(Name or service not known|<urlopen error \[Errno (101|104|11\d)\]|(HTTP Error 5\d\d|HTTP Error 429|429 Client Error|500 Server Error)\b|ServerDisconnectedError|RemoteDisconnected|IncompleteRead\(|FSTimeoutError|httpx\.(Connect|RemoteProtocol)Error|CommError: .*timed out|We couldn't connect to 'http|failed with Input/output error|OSError: \[Errno (5|108)\] (Input/output error|Cannot send after))",
   unanswered},
  {echo, network, R"(JAX distributed service detected fatal errors|stopped sending heartbeats|set to ERROR in coordination service)"},
  {echo, network, R"(Connection (closed|reset) by (remote )?peer|RuntimeError: Connection refused|ncclRemoteError|remote process exited|Socket recv failed|NCCL communicator was aborted|Broken pipe|[Ff]ailed to recv, got 0 bytes|DistNetworkError|received errors while waiting for send/recv|ncclInternalError|internal error - please report this issue to the NCCL|another task died|RendezvousClosedError)"},

  {wrapper, user_code, R"(Set the environment variable HYDRA_FULL_ERROR|^Error locating target ')"},
  {wrapper, unknown, R"(terminate called without an active exception)",
   "A native thread was still at work as the process ended. If that came after the last step, the results are whole: "
   "delete the DDP model, and call destroy_process_group(), before the script exits."},
  {wrapper, unknown, R"(^F\d{4} \d\d:\d\d:\d\d|\d: F \S+:\d+\] )"},
  {wrapper, unknown, R"(ChildFailedError|failed \(exitcode: |exits with return code = |CalledProcessError|Process(Raised|Exited)Exception|srun: error: .*(Exited with exit code|Aborted)|terminate called after|(^|\d )Aborted\s+\(core dumped\)|Fatal Python error|mpirun (detected|noticed) that|MPI_ABORT was invoked|RayActorError|ActorDiedError|taking the entire process down)"},
};
// clang-format on

const RE2::Set& compiled_signatures() {
  static const RE2::Set set = [] {
    RE2::Options options{RE2::Latin1};
    options.set_max_mem(4 << 20);
    RE2::Set all{options, RE2::UNANCHORED};
    for (const FailureSignature& signature : signatures)
      all.Add({signature.pattern.data(), signature.pattern.size()}, nullptr);
    all.Compile();
    return all;
  }();
  return set;
}

}  // namespace

std::span<const FailureSignature> failure_signatures() { return signatures; }

const FailureSignature* match_signature(std::string_view line) {
  std::vector<int> matches;
  if (!compiled_signatures().Match({line.data(), line.size()}, &matches)) return nullptr;
  return &signatures[std::ranges::min(matches)];
}

}  // namespace trainsitter

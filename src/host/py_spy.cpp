#include "host/py_spy.hpp"

#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <set>
#include <span>

#include "base/text.hpp"
#include "host/helper_process.hpp"

namespace trainsitter {
namespace {

std::string yama_scope() { return std::string{trim(read_file("/proc/sys/kernel/yama/ptrace_scope").value_or("0"))}; }

std::string text_in(const Fd& file) { return read_file(fmt::format("/proc/self/fd/{}", file.get())).value_or(""); }

std::string_view how_to_allow_tracing() {
  const std::string scope = yama_scope();
  if (scope == "0") return "Ask as its owner, and in a container add --cap-add SYS_PTRACE.";
  return scope == "1" ? "Start it with `trainsitter run`, or set the sysctl kernel.yama.ptrace_scope to 0."
                      : "Have the sysctl kernel.yama.ptrace_scope set to 1.";
}

Result<ProcessId> start_recording(pid_t target, const PySpyRecorder::Options& options, const Fd& samples,
                                  const Fd& messages) {
  if (!samples || !messages) return fail_system("prepare", "py-spy");
  auto process =
      spawn({.command = {py_spy_program(), "record", "--nonblocking", "--threads", "--full-filenames", "--format",
                         "raw", "--output", "/proc/self/fd/3", "--pid", std::to_string(target), "--duration",
                         std::to_string(options.seconds), "--rate", std::to_string(options.rate),
                         options.only_with_gil ? "--gil" : "--idle"},
             .descriptors = {{STDOUT_FILENO, messages.get()}, {STDERR_FILENO, messages.get()}, {3, samples.get()}},
             .own_session = true,
             .dies_with_us = true});
  // At our own low priority it would get a busy CPU mostly when the job sleeps, and see too much of that.
  const sched_param no_priority{};
  if (process) ::sched_setscheduler(process->pid, SCHED_OTHER, &no_priority);
  return process;
}

// "function (file:line);function (file", without the last bracket. A path may hold punctuation of its own.
std::optional<std::vector<Frame>> parse_frames(std::string_view text) {
  std::vector<Frame> frames;
  for (std::size_t begin = 0, end = 0; end != std::string_view::npos; begin = end + 2) {
    end = text.find(");", begin);
    const std::string_view frame = text.substr(begin, end - begin);
    const std::size_t space = frame.find(' ');
    if (space == std::string_view::npos || !frame.substr(space).starts_with(" (")) return std::nullopt;
    const std::string_view place = frame.substr(space + 2);
    const std::size_t colon = place.rfind(':');
    const int line = colon == std::string_view::npos ? -1 : parse_integer<int>(place.substr(colon + 1)).value_or(-1);
    frames.push_back({printable(frame.substr(0, space)), printable(line < 0 ? place : place.substr(0, colon), 4096),
                      std::max(line, 0)});
  }
  return frames;
}

// A generator that yields while it is read has lost its callers. It gets those that it was seen with most often.
void mend_cut_stacks(std::vector<CountedStack>& stacks) {
  using Function = std::pair<std::string, std::string>;
  const auto function_of = [](const Frame& frame) { return Function{frame.file, frame.function}; };
  std::map<Function, std::int64_t> outermost;
  std::int64_t samples = 0;
  for (const auto& [frames, count] : stacks) {
    if (!frames.empty()) outermost[function_of(frames[0])] += count;
    samples += count;
  }
  std::set<Function> called;
  for (const auto& [frames, count] : stacks) {
    // The job is read while it runs, so a rare beginning may be garbled.
    if (frames.empty() || outermost[function_of(frames[0])] < samples / 20) continue;
    for (const Frame& frame : frames) {
      if (function_of(frame) != function_of(frames[0])) called.insert(function_of(frame));
    }
  }
  const auto is_whole = [&](const CountedStack& stack) {
    return stack.frames.empty() || !called.contains(function_of(stack.frames[0]));
  };
  std::ranges::stable_sort(stacks, std::greater{}, &CountedStack::count);
  std::map<Function, std::span<const Frame>> callers;
  for (const CountedStack& stack : stacks) {
    for (std::size_t at = is_whole(stack) ? 0 : stack.frames.size(); at < stack.frames.size(); ++at)
      callers.try_emplace(function_of(stack.frames[at]), std::span{stack.frames}.first(at));
  }
  for (CountedStack& stack : stacks) {
    const auto found = is_whole(stack) ? callers.end() : callers.find(function_of(stack.frames[0]));
    if (found != callers.end()) stack.frames.insert(stack.frames.begin(), found->second.begin(), found->second.end());
  }
}

}  // namespace

std::string py_spy_program() {
  const Path beside_us = link_target("/proc/self/exe").parent_path() / "py-spy";
  return ::access(beside_us.c_str(), X_OK) == 0 ? beside_us.native() : "py-spy";
}

bool is_python(pid_t pid) { return link_target(proc_path(pid, "exe")).filename().native().contains("python"); }

void let_us_sample(Launch& launch) {
  if (yama_scope() == "1") launch.environment["TRAINSITTER_TRACER"] = std::to_string(::getpid());
}

StacksByThread parse_collapsed_stacks(std::string_view text) {
  StacksByThread threads;
  for (const std::string_view line : split(text, '\n')) {
    const std::size_t first = line.find(';');
    const std::size_t last = line.rfind(") ");
    if (!line.starts_with("thread (") || last == std::string_view::npos || first > last) continue;
    constexpr std::int64_t most_samples = 999'999;
    const auto count = parse_integer(line.substr(last + 2));
    auto frames = parse_frames(line.substr(first + 1, last - first - 1));
    if (count >= 0 && count <= most_samples && frames)
      threads[std::string{line.substr(0, first)}].push_back({std::move(*frames), *count});
  }
  for (auto& [thread, stacks] : threads) mend_cut_stacks(stacks);
  return threads;
}

PySpyRecorder::PySpyRecorder(pid_t target, const Options& options)
    : samples_{::memfd_create("stacks", MFD_CLOEXEC)},
      messages_{::memfd_create("messages", MFD_CLOEXEC)},
      process_{start_recording(target, options, samples_, messages_)} {}

PySpyRecorder::~PySpyRecorder() {
  if (!has_ended()) end_helper(*process_);
}

bool PySpyRecorder::has_ended() {
  if (!process_ || has_ended_) return true;
  rusage used{};
  has_ended_ = ::wait4(process_->pid, nullptr, WNOHANG, &used) != 0;
  for (const timeval& part : {used.ru_utime, used.ru_stime})
    cpu_time_ += std::chrono::seconds{part.tv_sec} + std::chrono::microseconds{part.tv_usec};
  return has_ended_;
}

void PySpyRecorder::interrupt() const {
  if (process_ && !has_ended_) send_signal(*process_, SIGINT);
}

Result<StacksByThread> PySpyRecorder::stacks() const {
  if (!process_ && process_.error().number == ENOENT) return fail("Install py-spy: pip install py-spy.");
  if (!process_) return std::unexpected(process_.error());
  StacksByThread stacks = parse_collapsed_stacks(text_in(samples_));
  if (!stacks.empty()) return stacks;
  const std::string said = text_in(messages_);
  if (contains_any(said, {"Permission", "not permitted"}))
    return fail("py-spy may not read the job. {}", how_to_allow_tracing());
  const std::size_t error = said.find("Error: ");
  if (error == std::string::npos) return stacks;
  return fail("py-spy says \"{}\"; a newer one may do.",
              printable(said.substr(error + 7, said.find('\n', error) - error - 7)));
}

}  // namespace trainsitter

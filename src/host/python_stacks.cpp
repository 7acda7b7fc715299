#include "host/python_stacks.hpp"

#include <re2/re2.h>
#include <sys/syscall.h>

#include <thread>

#include "base/text.hpp"
#include "host/helper_process.hpp"
#include "host/py_spy.hpp"
#include "host/python_hook.hpp"
#include "host/waits.hpp"

namespace trainsitter {
namespace {

constexpr int stack_signal = 57;  // A real-time signal that no library is known to use.

// The signal would kill a process without the handler, and one that has closed the file would write into another.
bool has_hook(pid_t pid, const struct stat& dump) {
  if (!handles_signal(pid, stack_signal)) return false;
  return std::ranges::any_of(list_folder_or_nothing(proc_path(pid, "fd")), [&](const auto& descriptor) {
    if (link_target(descriptor.path()).filename() != stack_dump_in("").filename()) return false;
    const auto target = file_status(descriptor.path());
    return target && target->st_dev == dump.st_dev && target->st_ino == dump.st_ino;
  });
}

// The first thread in the output of either.
std::vector<Frame> parse_python_stack(std::string_view text) {
  static const RE2 of_faulthandler{R"re(\s+File "(.*)", line (\d+) in (.*))re", RE2::Latin1};
  static const RE2 of_py_spy{R"(    (\S+) \((.*):(\d+)\))", RE2::Latin1};
  std::vector<Frame> stack;
  for (const std::string_view view : split(text, '\n')) {
    const std::string line{view};
    Frame frame;
    if (RE2::FullMatch(line, of_faulthandler, &frame.file, &frame.line, &frame.function) ||
        RE2::FullMatch(line, of_py_spy, &frame.function, &frame.file, &frame.line)) {
      // Some versions of py-spy put the class before a method's name.
      frame.function = std::string{bare_name(frame.function)};
      stack.push_back(std::move(frame));
    } else if (!stack.empty() && line.starts_with("Thread ")) {
      break;
    }
  }
  return stack;
}

}  // namespace

std::vector<Frame> PythonStacks::of(const ProcessId& process) {
  if (!is_python(process.pid)) return {};
  if (has_py_spy_) {
    const auto dump = run_helper({.command = {py_spy_program(), "dump", "--nonblocking", "--full-filenames", "--pid",
                                              std::to_string(process.pid)}},
                                 "", Seconds{3});
    has_py_spy_ = dump && !dump->output.contains("Permission");
    const std::string_view text = dump && dump->status == 0 ? std::string_view{dump->output} : "";
    const std::size_t main_thread = text.find(fmt::format("Thread {} ", process.pid));
    if (auto stack = parse_python_stack(text.substr(main_thread == std::string_view::npos ? 0 : main_thread));
        !stack.empty())
      return stack;
  }
  return folder_.empty() ? std::vector<Frame>{} : through_hook(process);
}

std::vector<Frame> PythonStacks::through_hook(const ProcessId& process) {
  if (would_wake_early(process.pid)) return {};
  const auto dump = open_file(stack_dump_in(folder_), O_RDWR | O_TRUNC);
  struct stat status{};
  if (!dump || ::fstat(dump->get(), &status) != 0 || !has_hook(process.pid, status) || !is_alive(process)) return {};
  ::syscall(SYS_tgkill, process.pid, process.pid, stack_signal);
  // The answer comes in many small writes, and is whole when it stops growing.
  std::string text;
  for (int turn = 0; turn < 50; ++turn) {
    std::this_thread::sleep_for(std::chrono::milliseconds{20});
    const std::string before = std::exchange(text, read_file(stack_dump_in(folder_)).value_or(""));
    if (text.ends_with('\n') && text == before) break;
  }
  bytes_caused_ += text.size();
  return parse_python_stack(text);
}

}  // namespace trainsitter

#include "host/spawn.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <cstring>

#include "base/contains.hpp"
#include "base/text.hpp"
#include "host/environment.hpp"
#include "host/signal_queue.hpp"

namespace trainsitter {
namespace {

std::vector<std::string> environment_for(const Launch& launch) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text{*entry};
    if (!launch.environment.contains(std::string{text.substr(0, text.find('='))})) entries.emplace_back(text);
  }
  for (const auto& [name, value] : launch.environment) {
    if (value) entries.push_back(name + "=" + *value);
  }
  return entries;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

void close_descriptors_except(std::initializer_list<int> kept) {
  for (const auto& entry : list_folder_or_nothing("/proc/self/fd")) {
    const auto fd = parse_integer<int>(entry.path().filename().native());
    if (fd && !contains(kept, *fd)) ::close(*fd);
  }
}

void add_job_variables(Launch& launch, const std::string& checkpoint) {
  if (!checkpoint.empty()) launch.environment["TRAINSITTER_CHECKPOINT"] = checkpoint;
  if (!own_variable("PYTHONUNBUFFERED")) launch.environment["PYTHONUNBUFFERED"] = "1";
}

sigset_t all_signals() {
  sigset_t all;
  sigfillset(&all);
  return all;
}

void block_all_signals() {
  const sigset_t all = all_signals();
  ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
}

void take_another_name(const std::string& name) {
  ::prctl(PR_SET_NAME, name.c_str());
  const std::size_t length = read_file("/proc/self/cmdline").value_or("").size();
  if (length <= name.size()) return;
  std::memset(program_invocation_name, 0, length);
  name.copy(program_invocation_name, name.size());
}

Error become(std::vector<std::string> command) {
  ::execvp(command[0].c_str(), pointers_to(command).data());
  return fail_system("start", printable(command[0]), errno).error();
}

Result<Pipe> make_pipe() {
  int ends[2];
  if (::pipe2(ends, O_CLOEXEC) != 0) return fail_system("create", "a pipe");
  return Pipe{Fd{ends[0]}, Fd{ends[1]}};
}

// Not posix_spawn(), which leaves the C library's own signals ignored and refuses scripts without "#!".
Result<ProcessId> spawn(const Launch& launch) {
  std::vector<std::string> words = launch.command;
  std::vector<std::string> entries = environment_for(launch);
  const std::vector<char*> arguments = pointers_to(words);
  const std::vector<char*> environment = pointers_to(entries);
  const std::string program = launch.program.value_or(words.front());
  sigset_t none;
  sigemptyset(&none);
  const sigset_t blocked = launch.blocked_signals.value_or(none);

  // Copies above every target, so that filling one cannot overwrite the source of another.
  const int above_targets = launch.descriptors.empty() ? 3 : std::max(3, launch.descriptors.rbegin()->first + 1);
  std::vector<std::pair<int, Fd>> copies;
  copies.reserve(launch.descriptors.size());
  for (const auto& [target, source] : launch.descriptors)
    copies.emplace_back(target, ::fcntl(source, F_DUPFD_CLOEXEC, above_targets));
  auto errors = make_pipe();
  if (!errors) return std::unexpected(errors.error());
  errors->write_end = Fd{::fcntl(errors->write_end.get(), F_DUPFD_CLOEXEC, above_targets)};

  const pid_t pid = ::fork();
  if (pid < 0) return fail_system("start", printable(program));
  if (pid == 0) {
    if (launch.own_session) ::setsid();
    if (launch.dies_with_us) ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (const auto& [target, source] : copies) ::dup2(source.get(), target);
    for (const int signal : launch.ignored_signals) ignore_signal(signal);
    ::sigprocmask(SIG_SETMASK, &blocked, nullptr);
    ::execvpe(program.c_str(), arguments.data(), environment.data());
    const int number = errno;
    [[maybe_unused]] const ssize_t sent = ::write(errors->write_end.get(), &number, sizeof number);
    ::_exit(127);
  }
  errors->write_end.reset();
  int number = 0;
  if (TEMP_FAILURE_RETRY(::read(errors->read_end.get(), &number, sizeof number)) == sizeof number) {
    ::waitpid(pid, nullptr, 0);
    return fail_system("start", printable(program), number);
  }
  const auto status = process_status(pid);
  return status ? status->id : ProcessId{pid, 0};
}

}  // namespace trainsitter

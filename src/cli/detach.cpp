#include "cli/detach.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

#include "cli/console.hpp"
#include "host/helper_process.hpp"
#include "host/logout.hpp"

namespace trainsitter {
namespace {

// So that whatever is called next finds the run, and a job that fails at once is known to have.
void await_record(const Path& folder, pid_t child) {
  const Time began = steady_now();
  while (!reap_within(child, Seconds{0.02}) && steady_now() - began < Seconds{10}) {
    if (steady_now() - began > Seconds{0.3} && read_run_record(folder).value_or(RunRecord{}).front.pid == child) return;
  }
}

}  // namespace

void DetachedStart::let_go() {
  ::prctl(PR_SET_PDEATHSIG, 0);
  stderr_ = Fd{::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3)};
  const auto nothing = open_file("/dev/null", O_RDWR);
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::dup2(nothing ? nothing->get() : -1, fd);
}

void DetachedStart::take_stderr_back() { ::dup2(stderr_.get(), STDERR_FILENO); }

void DetachedStart::announce(const Path& folder) {
  write_or_drop(report_.get(), folder.native());
  stderr_.reset();
  report_.reset();
}

CommandResult detach(const std::function<CommandResult(DetachedStart&)>& start, const Settings& settings) {
  auto report = make_pipe();
  if (!report) return std::unexpected(report.error());
  const pid_t child = ::fork();
  if (child < 0) return fail_system("start", "a process");
  if (child == 0) {
    ::setsid();
    // Ctrl-C calls off a run that is still waiting for its GPUs.
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    report->read_end.reset();
    DetachedStart detached{std::move(report->write_end)};
    return start(detached);
  }
  report->write_end.reset();
  std::signal(SIGPIPE, SIG_IGN);
  std::string buffer(PATH_MAX, '\0');
  const Path folder{read_some(report->read_end.get(), buffer).value_or("")};
  if (folder.empty()) {
    int status = 0;
    return ::waitpid(child, &status, 0) == child ? exit_of(status).status : static_cast<int>(Status::unknown);
  }
  await_record(folder, child);
  const std::string name = settings.dir ? folder.native() : folder.filename().native();
  print(name + "\n");
  if (const auto failure = read_run_record(folder).value_or(RunRecord{}).failure)
    print_remark(fmt::format("it has failed already: {}", failure->evidence));
  if (const auto threat = threat_to_detached_run()) print_remark(*threat);
  if (::isatty(STDERR_FILENO) == 1 && !settings.quiet)
    print_remark(fmt::format("follow it with `trainsitter logs -f {0}`, or end it with `trainsitter stop {0}`", name));
  return 0;
}

}  // namespace trainsitter

#include "control/node_task.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "control/run/job_signals.hpp"
#include "control/run_claim.hpp"
#include "control/tree_stopper.hpp"
#include "host/environment.hpp"
#include "host/helper_process.hpp"
#include "host/priority.hpp"
#include "host/py_spy.hpp"
#include "host/python_hook.hpp"
#include "store/node_files.hpp"

namespace trainsitter {
namespace {

// Slurm's daemon for the step has all of the node's tasks below it.
ProcessId top_of_tasks(const ProcessId& self) {
  constexpr int most_wrappers = 8;
  auto above = own_variable("SLURM_STEP_ID") ? process_status(::getppid()) : std::nullopt;
  for (int level = 0; above && level < most_wrappers; ++level, above = process_status(above->parent)) {
    if (above->name == "slurmstepd") return above->id;
  }
  return self;
}

[[noreturn]] void become_sampler(const NodePlace& place, const ProcessId& top, const Fd& link, const Fd& claim) {
  block_all_signals();
  // The launcher waits for whoever holds the task's output.
  close_descriptors_except({link.get(), claim.get()});
  for (int stream = 0; stream <= STDERR_FILENO; ++stream) ::open("/dev/null", O_RDWR);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  yield_to_the_job();
  sample_node(place, top, link);
  ::_exit(0);
}

[[noreturn]] void die_of(int signal) {
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  std::signal(signal, SIG_DFL);
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  ::sigprocmask(SIG_UNBLOCK, &set, nullptr);
  std::raise(signal);
  ::_exit(128 + signal);
}

class NodeTask {
 public:
  explicit NodeTask(const NodePlace& place) : place_{place} {}

  // The status is as waitpid() gives it.
  Result<int> run(const std::vector<std::string>& command) {
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
    Launch launch{.command = command, .environment = prepare_folder()};
    let_us_sample(launch);
    start_sampler();
    const std::vector<ProcessId> helpers = present_children();
    signals_.restore_for(launch);
    const auto task = spawn(launch);
    if (!task) return std::unexpected(task.error());
    task_ = *task;
    while (!status_) wait_for_signals(-1);

    // Workers that outlive a failed launcher would hold their GPUs against the next attempt.
    ProcessTree rest = ProcessTree::below(self_, helpers);
    for (TreeStopper stopper{{}, steady_now()}; *status_ != 0 && !stopper.step(rest, steady_now());)
      wait_for_signals(milliseconds_until(steady_now() + TreeStopper::step_interval));
    dismiss_sampler();
    return *status_;
  }

 private:
  VariableChanges prepare_folder() const {
    const Path folder = node_folder(place_.run, place_.name);
    std::error_code ignored;
    std::filesystem::create_directories(folder, ignored);
    if (!is_present(stack_dump_in(place_.run))) return {};
    // Appends from several machines to one file are not safe.
    std::filesystem::create_directory(stack_dump_in(folder).parent_path(), ignored);
    std::ignore = open_file(stack_dump_in(folder), O_WRONLY | O_CREAT);
    return {{"TRAINSITTER_NODE_DIR", folder.native()}};
  }

  void start_sampler() {
    const auto claim = claim_node(node_folder(place_.run, place_.name));
    int ends[2];
    if (!claim || ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return;
    link_ = Fd{ends[0]};
    const Fd theirs{ends[1]};
    const ProcessId top = top_of_tasks(self_);
    sampler_ = ::fork();
    if (sampler_ == 0) become_sampler(place_, top, theirs, *claim);
  }

  void dismiss_sampler() {
    if (sampler_ <= 0) return;
    const auto status = static_cast<unsigned char>(exit_of(*status_).status);
    ::send(link_.get(), &status, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (!reap_within(sampler_, Seconds{8})) ::kill(sampler_, SIGKILL);
  }

  void wait_for_signals(int milliseconds) {
    pollfd watched{signals_.fd(), POLLIN, 0};
    ::poll(&watched, 1, milliseconds);
    for (const JobSignals::Received& signal : signals_.take()) {
      JobSignals::pass_on(signal, task_);
      if (signal.number == SIGTSTP) JobSignals::suspend_self();
    }
    int status = 0;
    for (pid_t pid; (pid = ::waitpid(-1, &status, WNOHANG)) > 0;) {
      if (pid == task_.pid && !status_) status_ = status;
      if (pid == sampler_) sampler_ = 0;
    }
  }

  const NodePlace& place_;
  JobSignals signals_;
  ProcessId self_ = process_status(::getpid()).value_or(ProcessStatus{}).id;
  ProcessId task_;
  std::optional<int> status_;
  pid_t sampler_ = 0;
  Fd link_;
};

}  // namespace

Result<int> run_node_task(const std::vector<std::string>& command, const NodePlace& place) {
  const Result<int> status = NodeTask{place}.run(command);
  if (!status) return std::unexpected(status.error());
  if (WIFSIGNALED(*status)) die_of(WTERMSIG(*status));
  return WEXITSTATUS(*status);
}

}  // namespace trainsitter

#include "control/run/front.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <deque>

#include "base/contains.hpp"
#include "base/text.hpp"
#include "control/orphan_processes.hpp"
#include "control/run/job_signals.hpp"
#include "control/run/output_keeper.hpp"
#include "control/run/relay.hpp"
#include "control/run/watcher_link.hpp"
#include "control/tree_stopper.hpp"
#include "host/helper_process.hpp"
#include "host/py_spy.hpp"
#include "host/spawn.hpp"
#include "model/json.hpp"
#include "store/run_folder.hpp"

namespace trainsitter {
namespace {

constexpr Seconds orphan_interval{0.1};
constexpr Seconds watcher_patience{10};
// The trouble with a file system that killed the job may hold up the watcher too.
constexpr Seconds patience_for_recovery{300};
constexpr int most_watchers_for_an_end = 3;

class Front {
 public:
  explicit Front(const FrontOptions& options) : options_{options} {}

  Result<int> run() {
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
    const auto self = process_status(::getpid());
    if (!self) return fail("cannot read /proc, without which a job's processes cannot be followed");
    auto channels = open_channels();
    if (!channels) return std::unexpected(channels.error());
    channels_ = std::move(*channels);
    const OutputKeeper keeper{channels_, options_.folder.empty() ? Path{} : options_.folder / output_file};
    // Children from before an `exec trainsitter`, such as the tee in `exec > >(tee log)`, are not the job's either.
    start_ = {.front = self->id,
              .helpers = present_children(),
              .streams = static_cast<int>(channels_.size()),
              .attempt = options_.first_attempt};
    auto link = WatcherLink::open(options_.brief, {options_.holdings.claim, options_.holdings.lease, keeper.lifeline()},
                                  wakeup_);
    if (!link) return std::unexpected(link.error());
    link_ = std::move(*link);

    for (const Channel& channel : channels_) relays_.emplace_back(channel, relays_.size(), link_->outbox(), wakeup_);
    if (const auto launched = launch(options_.first); !launched) return std::unexpected(launched.error());
    start_watcher();
    if (options_.on_start) options_.on_start();
    do {
      see_job_out();
      report_end();
    } while (restart());
    return leave();
  }

 private:
  // Returns whether the job is running again.
  bool restart() {
    const std::optional<Restart> next = std::exchange(next_, std::nullopt);
    if (!next) return false;
    if (!end_.left_running.empty()) stop_tree();

    // The watcher must hear of the start before the job's first output, or it would count that to the last attempt.
    auto held = link_->outbox().hold();
    const auto launched = is_stopping() ? fail("told to stop") : launch(*next);
    if (!launched) {
      held.unlock();
      say("trainsitter: not restarting: " + launched.error().message + "\n");
      end_.is_last = true;
      report_end();
      return false;
    }
    end_ = {};
    job_ended_ = end_reported_ = group_was_signalled_ = abandoned_output_ = false;
    watchers_lost_at_end_ = 0;
    training_ = {};
    ++start_.attempt;
    link_->outbox().send(MessageType::started, encode(start_));
    return true;
  }

  Result<> launch(const Restart& additions) {
    for (const auto& [name, value] : additions.variables) variables_[name] = value;
    Launch launch{
        .command = options_.command,
        .environment = variables_,
        .descriptors = {{STDOUT_FILENO, channels_.front().jobs.get()}, {STDERR_FILENO, channels_.back().jobs.get()}}};
    std::vector<std::string> added = options_.added_words;
    added.insert(added.end(), additions.arguments.begin(), additions.arguments.end());
    launch.command.insert(launch.command.end(), added.begin(), added.end());
    add_job_variables(launch, additions.checkpoint);
    if (options_.has_probe) {
      let_us_sample(launch);
      launch.environment["TRAINSITTER_ATTEMPT"] = std::to_string(start_.attempt + (start_.job.pid == 0 ? 0 : 1));
      if (!added.empty()) launch.environment["TRAINSITTER_ADDED_WORDS"] = to_text(added);
    }
    signals_.restore_for(launch);
    std::error_code ignored;
    if (!options_.folder.empty())
      launch.environment["TRAINSITTER_RUN_DIR"] = std::filesystem::absolute(options_.folder, ignored);
    const auto job = spawn(launch);
    if (!job) return std::unexpected(job.error());
    start_.job = *job;
    return {};
  }

  void start_watcher() {
    if (const auto started = link_->start_watcher(start_, channels_); !started) {
      say(fmt::format("trainsitter: the job goes on unwatched, since the watcher could not be started: {}\n",
                      started.error().message));
    }
    tree_.reset();
    watcher_heard_ = steady_now();
  }

  std::vector<ProcessId> helpers() const {
    std::vector<ProcessId> all = start_.helpers;
    if (link_->watcher()) all.push_back(*link_->watcher());
    return all;
  }

  ProcessTree& tree() {
    if (!tree_) tree_ = ProcessTree::below(start_.front, helpers());
    return *tree_;
  }

  // Spares most runs a look at every process on the machine.
  bool may_have_descendants() const {
    const auto children = own_children();
    const std::vector<ProcessId> known = helpers();
    return !children ||
           std::ranges::any_of(*children, [&](pid_t pid) { return !contains(known, pid, &ProcessId::pid); });
  }

  void pass_on_deferred() {
    if (const auto signal = std::exchange(deferred_, std::nullopt); signal && !job_ended_)
      JobSignals::pass_on(*signal, start_.job);
  }

  void see_job_out() {
    while ((!job_ended_ && !end_.stopped_by_us) || deferred_) {
      wait_for_events(deferred_ ? std::optional{stop_signalled_ + grace_} : std::nullopt);
      if (deferred_ && steady_now() >= stop_signalled_ + grace_) pass_on_deferred();
    }
    grace_ = {};
    if (job_ended_ && !may_have_descendants()) return;
    if (job_ended_ && end_.exit.status == 0 && !is_stopping()) {
      OrphanProcesses orphans{steady_now()};
      while (!is_stopping() && orphans.still_train(usage_of_orphans(), training_)) {
        wait_for_events(steady_now() + orphan_interval);
      }
      if (!is_stopping()) {
        end_.left_running = members();
        return;
      }
      end_.exit.status = 128 + end_.exit.stop_signal.value_or(SIGTERM);
    }
    stop_tree();
  }

  // A wrapper may fork and exit while /proc is being read.
  TreeUsage usage_of_orphans() {
    const TreeUsage usage = tree().refresh(steady_now());
    return usage.processes > 0 ? usage : tree().rescan(steady_now());
  }

  bool is_stopping() const { return end_.stopped_by_us || end_.exit.stop_signal; }

  void stop_tree() {
    // The main process gets the chance to stop its own workers, and those that were signalled the chance to finish.
    const bool main_first = !job_ended_ && haste_ == Haste::gently;
    if (main_first) send_signal(start_.job, SIGTERM);
    const TreeStopper::Patience patience{.before_term = Seconds{main_first ? 5 : (group_was_signalled_ ? 2 : 0)}};
    TreeStopper stopper{haste_ == Haste::gently ? patience : TreeStopper::firm, steady_now()};
    if (std::exchange(haste_, Haste::gently) == Haste::at_once) stopper.kill_now(steady_now());
    const int signals_before = stop_signals_;
    while (!stopper.step(tree(), steady_now())) {
      wait_for_events(steady_now() + TreeStopper::step_interval);
      if (stop_signals_ > signals_before && end_.exit.stop_signal == SIGINT) stopper.kill_now(steady_now());
    }
    end_.unkillable = members();
    reap();
    if (!job_ended_) end_.exit.status = 128 + SIGKILL;
  }

  std::vector<pid_t> members() {
    std::vector<pid_t> pids;
    for (const auto& [pid, member] : tree().members()) pids.push_back(pid);
    return pids;
  }

  void report_end() {
    drain_relays();
    end_reported_ = true;
    end_.attempt = start_.attempt;
    link_->outbox().send(MessageType::ended, encode(end_));
    watcher_heard_ = steady_now();
    const auto awaits_answer = [&] { return link_->watcher() && !final_status_ && !next_; };
    const auto deadline = [&] {
      const bool may_go_on =
          options_.recovers && !end_.exit.stop_signal && (end_.exit.status != 0 || end_.stopped_by_us);
      return watcher_heard_ + (may_go_on ? patience_for_recovery : watcher_patience);
    };
    while (awaits_answer() && steady_now() < deadline()) {
      const int signals_before = stop_signals_;
      wait_for_events(deadline());
      // The watcher may be backing off, or waiting for a hold to end.
      if (stop_signals_ > signals_before) link_->outbox().send(MessageType::ended, encode(end_));
    }
    if (!final_status_ && !next_)
      say("trainsitter: the watcher does not answer, so the run's record may be incomplete\n");
  }

  // Gives up if told to stop while nobody reads our output.
  void drain_relays() {
    for (Relay& relay : relays_) relay.drain();
    const int signals_before = stop_signals_;
    std::optional<Time> deadline;
    while (!std::ranges::all_of(relays_, &Relay::is_drained)) {
      if (!deadline && (stop_signals_ > signals_before || is_stopping())) deadline = steady_now() + watcher_patience;
      if (abandoned_output_ || (deadline && steady_now() >= *deadline)) {
        abandoned_output_ = true;
        return;
      }
      wait_for_events(deadline);
    }
  }

  int leave() {
    drain_relays();
    const int status =
        final_status_.value_or(end_.stopped_by_us && end_.exit.status == 0 ? 128 + SIGTERM : end_.exit.status);
    if (!abandoned_output_) relays_.clear();
    for (Channel& channel : channels_) channel.jobs.reset();
    link_->dismiss(final_status_ && (watcher_lingers_ || !end_.left_running.empty()));
    // A thread that is stuck in a write cannot be joined.
    if (abandoned_output_) std::_Exit(status);
    return status;
  }

  void wait_for_events(std::optional<Time> deadline) {
    const auto link_events = static_cast<short>(POLLIN | (link_->outbox().has_backlog() ? POLLOUT : 0));
    pollfd watched[] = {{signals_.fd(), POLLIN, 0}, {link_->fd(), link_events, 0}, {wakeup_.fd(), POLLIN, 0}};
    ::poll(watched, std::size(watched), deadline ? milliseconds_until(*deadline) : -1);
    if (watched[2].revents != 0) wakeup_.reset();
    if (link_->outbox().flush()) watcher_heard_ = steady_now();
    while (const auto message = link_->receive()) take(*message);
    if (watched[0].revents == 0) return;
    for (const JobSignals::Received& signal : signals_.take()) take(signal);
    reap();
  }

  void take(const Message& message) {
    const Time now = watcher_heard_ = steady_now();
    switch (message.header.type) {
      case MessageType::remark:
        return say(message.payload);
      case MessageType::stepped:
      case MessageType::finished_stepping:
        training_ = {from_monotonic(message.header.sent), message.header.type == MessageType::finished_stepping,
                     Seconds{parse_real(message.payload).value_or(0)}};
        // The job took the signal in its stride, as a debugger does with Ctrl-C.
        if (!job_ended_ && now - stop_signalled_ > Seconds{120}) end_.exit.stop_signal.reset();
        return;
      case MessageType::grace:
        grace_ = Seconds{parse_real(message.payload).value_or(0)};
        return;
      case MessageType::stop:
        end_.stopped_by_us = true;
        haste_ = static_cast<Haste>(message.payload.at(0));
        end_.stop_grounds = message.payload.substr(1);
        return;
      case MessageType::restart:
        next_ = decode_restart(message.payload);
        end_.stopped_by_us = false;
        return;
      case MessageType::lingers:
        watcher_lingers_ = true;
        return;
      case MessageType::done:
        final_status_ = parse_integer<int>(message.payload);
        return;
      default:
        return;
    }
  }

  void take(const JobSignals::Received& signal) {
    if (options_.hands_warnings_to_watcher && link_->watcher() &&
        (signal.number == SIGUSR1 || signal.number == SIGUSR2))
      return link_->outbox().send(
          MessageType::warned, std::string{static_cast<char>(signal.number), static_cast<char>(signal.reached_group)});
    if (signal.number == SIGWINCH) {
      for (const Channel& channel : channels_) copy_window_size(channel);
    }
    if (signal.asks_to_stop()) {
      // Only the first request waits for a save.
      const bool is_deferred = signal.number == SIGTERM && grace_ > Seconds{0} && !end_.exit.stop_signal && !job_ended_;
      deferred_.reset();
      end_.exit.stop_signal = signal.number;
      stop_signalled_ = steady_now();
      group_was_signalled_ = signal.reached_group;
      ++stop_signals_;
      if (is_deferred) {
        deferred_ = signal;
        return link_->outbox().send(MessageType::terminated, "");
      }
    }
    if (!job_ended_) {
      JobSignals::pass_on(signal, start_.job);
    } else if (!signal.asks_to_stop() && !end_reported_) {
      for (const auto& [pid, member] : tree().members()) {
        if (member.status.parent == start_.front.pid) JobSignals::pass_on(signal, member.status.id);
      }
    }
    if (signal.number == SIGTSTP) JobSignals::suspend_self();
  }

  void reap() {
    int status = 0;
    for (pid_t pid; (pid = ::waitpid(-1, &status, WNOHANG)) > 0;) {
      if (pid == start_.job.pid && !job_ended_) {
        job_ended_ = true;
        const JobExit exit = exit_of(status);
        end_.exit.status = exit.status;
        end_.exit.signal = exit.signal;
      } else if (link_->watcher() && pid == link_->watcher()->pid) {
        replace_watcher();
      }
    }
  }

  void replace_watcher() {
    link_->note_death();
    while (const auto message = link_->receive()) take(*message);
    if (final_status_ || (end_reported_ && ++watchers_lost_at_end_ >= most_watchers_for_an_end)) return;
    start_watcher();
    if (end_reported_ && !next_) link_->outbox().send(MessageType::ended, encode(end_));
  }

  void say(std::string_view lines) {
    if (!options_.quiet) relays_.back().say(lines);
  }

  const FrontOptions& options_;
  JobSignals signals_;
  Wakeup wakeup_;
  std::vector<Channel> channels_;
  std::unique_ptr<WatcherLink> link_;
  std::deque<Relay> relays_;
  std::optional<ProcessTree> tree_;

  VariableChanges variables_;
  JobStart start_;
  JobEnd end_;
  bool job_ended_ = false;
  bool end_reported_ = false;
  bool abandoned_output_ = false;
  OrphanProcesses::Training training_;
  Time watcher_heard_;
  int watchers_lost_at_end_ = 0;
  bool watcher_lingers_ = false;
  std::optional<int> final_status_;
  std::optional<Restart> next_;
  Haste haste_ = Haste::gently;

  Seconds grace_{0};
  std::optional<JobSignals::Received> deferred_;
  int stop_signals_ = 0;
  Time stop_signalled_;
  bool group_was_signalled_ = false;
};

}  // namespace

Result<int> run_front(const FrontOptions& options) { return Front{options}.run(); }

}  // namespace trainsitter

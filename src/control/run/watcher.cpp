#include "control/run/watcher.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sysexits.h>

#include "control/run/launched_job.hpp"
#include "host/priority.hpp"
#include "store/run_folder.hpp"

namespace trainsitter {
namespace {

class Watcher {
 public:
  Watcher(const WatcherOptions& options, const JobStart& start)
      : options_{options},
        start_{start},
        recorder_{options.folder, options.record, start},
        job_{start, front_, recorder_, options.script.has_value()},
        supervisor_{speaking_through_front(options.supervisor), recorder_, job_, Fd{watcher_lease_fd}} {}

  void run() {
    begin();
    close(*supervisor_.run());
    job_.drain_what_is_left();
  }

 private:
  SupervisorOptions speaking_through_front(SupervisorOptions options) {
    options.notifier.show_finding = [this](const Finding& finding) { front_.say(options_.wording.finding(finding)); };
    options.notifier.show_remark = [this](std::string_view text) { remark(text); };
    options.show_upload = [this](const std::optional<MirrorStatus>& status) {
      if (const std::string text = options_.wording.upload(status); !text.empty()) front_.say(text);
    };
    return options;
  }

  ProcessTree job_tree() const {
    if (const auto script = options_.script ? process_status(*options_.script) : std::nullopt)
      return ProcessTree::including(script->id, {start_.front});
    std::vector<ProcessId> helpers = start_.helpers;
    helpers.push_back(recorder_.watcher());
    ProcessTree tree = ProcessTree::below(start_.front, std::move(helpers));
    tree.adopt(start_.job);
    return tree;
  }

  void begin() {
    RunObserver& observer = supervisor_.observer();
    observer.attach(job_tree());
    const bool is_first = start_.earlier_watchers == 0;
    if (!is_first || start_.attempt > 1) {
      catch_up(is_first ? "the job was started again" : "the watcher was started again");
      remark(is_first ? fmt::format("going on with {}, as attempt {}", options_.folder.native(), start_.attempt)
                      : "the watcher died and was started again; the job was not affected");
    } else {
      observer.ignore_past(options_.record.started);
    }
    const Attempt& attempt = recorder_.record().attempts.back();
    supervisor_.recall_origin(options_.first.checkpoint, read_policy_state(options_.continued).saves);
    supervisor_.go_live(attempt.started, is_first ? options_.first : Resume{});
    // What has been read again may all be of earlier attempts.
    if (start_.attempt > 1 && (is_first || (!attempt.first_reading && is_alive(start_.job))))
      observer.begin_attempt(start_.attempt, std::nullopt, steady_now());
  }

  // What the watcher before had read is read again, so that the history to judge by is not lost.
  void catch_up(std::string_view why) {
    const Path output = options_.folder / output_file;
    constexpr off_t most_reread = off_t{1} << 30;
    const auto status = file_status(output);
    if (start_.rereads_output && status && status->st_size < most_reread) {
      std::ignore = read_in_pieces(output, [&](std::string_view bytes) {
        supervisor_.observer().take_console(0, bytes, std::nullopt);
        front_.tell(MessageType::alive, "");
      });
    }
    std::ignore = supervisor_.observer().read_past([](std::size_t) { return true; });
    supervisor_.continue_run(why);
  }

  void close(const RunOutcome& outcome) {
    const Verdict verdict = supervisor_.close(outcome);
    front_.say(options_.wording.summary(verdict));
    supervisor_.send_last_alert(verdict);
    const bool reports_later =
        !options_.supervisor.mirror && report_would_delay(steady_now() - options_.record.started);
    if (reports_later) {
      remark("the report is being written in the background");
      front_.tell(MessageType::lingers, "");
    } else {
      write_report();
    }
    const int status = outcome.exit_status.value_or(0);
    const bool is_mirrored = supervisor_.leave_mirror();
    supervisor_.stop_publishing();
    claim_.reset();
    front_.tell(MessageType::done, std::to_string(status == 0 && !is_mirrored ? EX_TEMPFAIL : status));
    if (!reports_later) return;
    InheritedStreams::release_piped_outputs();
    write_report();
  }

  // Reading the series again would take over a second, and over a fiftieth of what the run took.
  bool report_would_delay(Seconds run_time) const {
    constexpr double bytes_per_second = 128e6;
    Seconds reading{0};
    for (const Path& file : event_files_in(options_.folder)) {
      if (const auto status = file_status(file))
        reading += Seconds{static_cast<double>(status->st_size) / bytes_per_second};
    }
    return reading > std::max(Seconds{1}, run_time / 50);
  }

  // The job's GPUs may be waiting for this, so a run that is too long to read in time gets none.
  void write_report() {
    if (options_.folder.empty()) return;
    const Time deadline = steady_now() + Seconds{30};
    const auto page = options_.wording.report([&](std::size_t) {
      front_.keep_waiting();
      return steady_now() < deadline;
    });
    if (page && steady_now() < deadline) std::ignore = replace_file(options_.folder / report_file, *page);
  }

  void remark(std::string_view text) { front_.say(options_.wording.remark(text)); }

  const WatcherOptions& options_;
  const JobStart& start_;
  FrontLink front_{options_.quiet};
  Fd claim_{watcher_claim_fd};
  RunRecorder recorder_;
  LaunchedJob job_;
  Supervisor supervisor_;
};

}  // namespace

void run_watcher(const WatcherOptions& options, const JobStart& start) {
  ::prctl(PR_SET_NAME, "trainsitter");
  yield_to_the_job();
  // What the watcher starts must not pass to the front as an orphan, and be taken for the job's.
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  for (const int inherited :
       {watcher_link_fd, watcher_claim_fd, watcher_lease_fd, watcher_lifeline_fd, watcher_bell_fd})
    ::fcntl(inherited, F_SETFD, FD_CLOEXEC);
  if (const auto nothing = open_file("/dev/null", O_RDONLY)) ::dup2(nothing->get(), STDIN_FILENO);
  Watcher{options, start}.run();
}

}  // namespace trainsitter

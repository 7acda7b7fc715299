#include "observe/node_sampler.hpp"

#include <poll.h>

#include "base/contains.hpp"
#include "base/text.hpp"
#include "host/environment.hpp"
#include "host/launchers.hpp"
#include "host/machine.hpp"
#include "host/oom_counter.hpp"
#include "judge/run_judge.hpp"
#include "observe/load_sampler.hpp"
#include "observe/stack_sampler.hpp"
#include "observe/tree_inspector.hpp"
#include "store/node_files.hpp"

namespace trainsitter {
namespace {

class NodeSampler {
 public:
  NodeSampler(const NodePlace& place, const ProcessId& top)
      : run_{place.run},
        folder_{node_folder(place.run, place.name)},
        tree_{ProcessTree::below(top, {process_status(::getpid()).value_or(ProcessStatus{}).id})},
        report_{.name = place.name,
                .sampler = static_cast<std::int64_t>(unix_seconds(wall_now()) * 1e6),
                .slurm_step = own_variable("SLURM_STEP_ID").value_or(""),
                .nodes_expected = parse_integer<int>(own_variable("SLURM_STEP_NUM_NODES").value_or(""))} {
    steps_.time_pauses();
    steps_.go_live(steady_now());
    if (const auto earlier = read_node_report(run_, place.name); earlier && earlier->energy)
      gpus_.continue_from(*earlier->energy);
  }

  void tick(Time now) {
    const TreeUsage usage = tree_.refresh(now);
    steps_.set_now(now);
    heed_bulletin(now);
    RunSnapshot run = snapshot(now);
    gpus_.tick(run.training, &tree_, now);
    run.load = record(usage);
    if (clock_offset_) stacks_.tick({tree_, load_.roles(), run.training, load_.latest(), *clock_offset_}, now);
    run.processes = inspector_.tick(tree_, load_.roles(), run.training.has_stepped, overdue_since_, now);
    if (run.processes) run.processes->is_partial |= hides_processes(tree_);
    const bool has_looked = run.processes && run.processes->is_close;
    judge(std::move(run));
    oom_.note_progress(steps_.last_progress(), now);
    if (now - reported_ > bulletin_.report_interval * (has_looked ? 0.5 : 0.9)) report();
  }

  void finish(std::optional<int> exit_status) {
    heed_bulletin(steady_now());
    gpus_.finish(steps_.status(steady_now()), &tree_);
    judge(snapshot(steady_now()));
    stacks_.finish(steady_now());
    report_.ended = true;
    tree_.rescan(steady_now());
    report_.leaves_tasks = std::ranges::any_of(
        tree_.members(), [](const auto& entry) { return !is_go_between(entry.second.status.name); });
    report_.exit_status = exit_status;
    report();
  }

 private:
  RunSnapshot snapshot(Time now) const {
    RunSnapshot run{.time = now, .attempt_began = attempt_began_, .training = steps_.status(now)};
    run.training.last_progress = overdue_since_.value_or(run.training.last_progress);
    return run;
  }

  void judge(RunSnapshot run) {
    run.gpus = gpus_.take_samples();
    judge_.judge(run);
  }

  void heed_bulletin(Time now) {
    const auto bulletin = read_bulletin(run_);
    if (!bulletin) return;
    const bool is_first = !std::exchange(has_bulletin_, true);
    const Bulletin before = std::exchange(bulletin_, *bulletin);
    // The first may be an earlier attempt's.
    if (is_first || bulletin_.time == before.time) return;
    // The one that reached us soonest tells best how far the supervisor's clock is from ours.
    clock_offset_ = std::max(clock_offset_, std::optional{bulletin_.time - now});
    if (bulletin_.attempt != before.attempt) steps_.begin_attempt(attempt_began_ = now);
    if (bulletin_.step &&
        (!steps_.has_stepped() || bulletin_.step != before.step || bulletin_.finished != before.finished)) {
      steps_.on_reading({.position = {.index = *bulletin_.step,
                                      .is_step = true,
                                      .remaining = bulletin_.finished ? std::optional{0.0} : std::nullopt},
                         .time = now});
    }
    if (std::exchange(look_, bulletin_.look) != bulletin_.look) {
      // We hear of steps some seconds late, and of work without a step not at all.
      const Time began = std::max(steps_.last_progress().value_or(now), now - Seconds{120});
      overdue_since_ = look_ != 0 ? std::optional{began - bulletin_.report_interval} : std::nullopt;
    }
    if (bulletin_.warning != 0 && bulletin_.warning != before.warning)
      signal_listeners(tree_, bulletin_.warning_signal, false);
    if (bulletin_.evidence != 0 && bulletin_.evidence != before.evidence)
      std::ignore = write_node_evidence(run_, report_.name, {bulletin_.evidence, inspector_.evidence(tree_).processes});
  }

  // Returns what there is to judge of the job's load.
  std::optional<Observations> record(const TreeUsage& usage) {
    const Moment* const moment = load_.tick(steps_, {.tree = tree_, .usage = usage, .step_time = bulletin_.step_time});
    if (clock_offset_) write_series(usage, moment);
    if (moment == nullptr || !moment->is_training()) return std::nullopt;
    Observations run = load_.observations(steps_);
    run.progress.eta = bulletin_.eta;
    return run;
  }

  void write_series(const TreeUsage& usage, const Moment* moment) {
    const Time run_started = bulletin_.run_started - *clock_offset_;
    writer_.set_clock_offset(*clock_offset_);
    gpus_.record(writer_, usage.time, usage.time - run_started);
    if (moment != nullptr) write_moment(writer_, *moment, run_started);
    writer_.flush();
  }

  void note_ranks() {
    for (const auto& [rank, pid] : load_.ranks()) {
      // One that has died is still this node's.
      if (contains(report_.ranks, rank)) continue;
      report_.ranks.push_back(rank);
      report_.ranks_expected = parse_integer<int>(variable_of(pid, "WORLD_SIZE").value_or(""));
    }
    std::ranges::sort(report_.ranks);
  }

  void report() {
    reported_ = steady_now();
    note_ranks();
    ++report_.sequence;
    report_.attempt = bulletin_.attempt;
    report_.is_suspended = tree_.is_suspended();
    report_.look = look_;
    report_.quiet = judge_.quiet();
    report_.findings = judge_.judgement().findings;
    // Only the supervisor can tell whether the whole job hangs.
    std::erase_if(report_.findings, [](const Finding& finding) {
      return finding.kind == FindingKind::hang || finding.kind == FindingKind::stall;
    });
    report_.gpus = gpus_.gpus();
    for (Gpu& gpu : report_.gpus) gpu.processes.reset();
    report_.energy = gpus_.energy();
    report_.surroundings = load_.surroundings();
    report_.oom_killed = oom_.killed();
    report_.gpu_fault = judge_.fatal_gpu_fault(steps_.last_progress().value_or(Time{}));
    std::ignore = write_node_report(run_, report_);
  }

  Path run_;
  Path folder_;
  ProcessTree tree_;
  NodeReport report_;
  Time reported_;
  Bulletin bulletin_;
  bool has_bulletin_ = false;
  std::optional<Seconds> clock_offset_;

  SourceJudge steps_{Limits{}};
  RunJudge judge_{Limits{}};
  GpuSampler gpus_{true};
  LoadSampler load_{gpus_};
  TreeInspector inspector_{folder_, gpus_};
  StackSampler stacks_{run_, folder_};
  Time attempt_began_;
  std::int64_t look_ = 0;
  std::optional<Time> overdue_since_;
  OomCounter oom_{steady_now()};
  SeriesWriter writer_{folder_, host_name(), wall_now()};
};

}  // namespace

void sample_node(const NodePlace& place, const ProcessId& top, const Fd& link) {
  NodeSampler sampler{place, top};
  pollfd watched{link.get(), POLLIN, 0};
  for (Time next = steady_now(); ::poll(&watched, 1, milliseconds_until(next)) <= 0;) {
    next = steady_now() + Seconds{1};
    sampler.tick(steady_now());
  }
  unsigned char status = 0;
  sampler.finish(::read(link.get(), &status, 1) == 1 ? std::optional<int>{status} : std::nullopt);
}

}  // namespace trainsitter

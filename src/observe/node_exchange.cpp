#include "observe/node_exchange.hpp"

#include <thread>

#include "judge/hang/look_schedule.hpp"
#include "store/node_files.hpp"

namespace trainsitter {
namespace {

// No watcher of the run has used it before.
std::int64_t fresh_number() { return static_cast<std::int64_t>(unix_seconds(steady_now()) * 1e6); }

}  // namespace

void NodeExchange::begin_attempt(int attempt, Time run_started) {
  bulletin_ = {.run_started = run_started, .attempt = attempt};
  roster_.begin_attempt(attempt);
  if (is_in_use_) publish();
}

void NodeExchange::tick(const TrainingStatus& training, std::optional<Seconds> step_time, Time now) {
  is_in_use_ = is_in_use_ || (!run_.empty() && is_present(nodes_folder(run_)));
  if (!is_in_use_) return;
  const Seconds interval = roster_.report_interval();
  if (now - reports_read_ > interval / 2 - Seconds{0.6}) read_reports(now);
  roster_.judge(now);

  const Bulletin before = bulletin_;
  const Progress& progress = training.progress;
  bulletin_.step = training.has_stepped ? std::optional{progress.position->index} : std::nullopt;
  bulletin_.finished = training.steps_are_over();
  bulletin_.step_time = step_time;
  bulletin_.eta = progress.eta;
  bulletin_.report_interval = interval;
  bulletin_.look = !is_overdue(training, now) ? 0 : (before.look != 0 ? before.look : fresh_number());
  const bool is_urgent = bulletin_.look != before.look || bulletin_.step.has_value() != before.step.has_value();
  if (is_urgent || now - before.time > interval / 2) publish();
}

void NodeExchange::read_reports(Time now) {
  reports_read_ = now;
  for (NodeReport& report : read_node_reports(run_)) roster_.take(std::move(report), now);
  if (!roster_.running().empty()) have_covered_job_ = roster_.covers_job() || (have_covered_job_ && !bulletin_.step);
}

void NodeExchange::publish() {
  bulletin_.time = steady_now();
  std::ignore = write_bulletin(run_, bulletin_);
}

void NodeExchange::finish(Time now) {
  if (run_.empty()) return;
  read_reports(now);
  roster_.end_attempt();
  if (!roster_.empty()) roster_.judge(now);
}

std::optional<Quiet> NodeExchange::quiet(Time now) const {
  return roster_.running().empty() ? std::nullopt : std::optional{roster_.quiet(bulletin_.look, now)};
}

void NodeExchange::add_evidence(TreeSnapshot& snapshot) {
  std::vector<const NodeReport*> awaited = roster_.running();
  if (awaited.empty()) return;
  bulletin_.evidence = fresh_number();
  publish();
  const auto has_answered = [&](const NodeReport* node) {
    NodeEvidence evidence = read_node_evidence(run_, node->name);
    if (evidence.answers != bulletin_.evidence) return false;
    for (ProcessSnapshot& process : evidence.processes) {
      process.node = node->name;
      snapshot.processes.push_back(std::move(process));
    }
    snapshot.gpus_of_nodes[node->name] = node->gpus;
    return true;
  };
  // A launcher such as mpirun starts some ranks here, and their sampler tells of them too.
  for (ProcessSnapshot& process : snapshot.processes) process.rank.reset();
  for (const Time deadline = steady_now() + Seconds{8} + roster_.report_interval();
       !awaited.empty() && steady_now() < deadline;) {
    std::this_thread::sleep_for(roster_.report_interval() / 10);
    std::erase_if(awaited, has_answered);
  }
  for (const NodeReport* node : awaited) snapshot.unanswered.push_back(node->name);
}

void NodeExchange::pass_on(int signal) {
  bulletin_.warning = fresh_number();
  bulletin_.warning_signal = signal;
  publish();
}

}  // namespace trainsitter

#include "judge/node_roster.hpp"

#include <set>

#include "base/contains.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "judge/failure/failure_advice.hpp"
#include "judge/hang/activity.hpp"

namespace trainsitter {
namespace {

// NFS may show a stale file for a minute.
Seconds longest_node_silence(Seconds interval) { return Seconds{60} + 2 * interval; }

}  // namespace

void NodeRoster::begin_attempt(int attempt) {
  attempt_ = attempt;
  attempt_has_ended_ = false;
}

void NodeRoster::take(NodeReport report, Time now) {
  auto entry = std::ranges::find(entries_, report.name, [](const Entry& one) { return one.report.name; });
  if (entry == entries_.end()) {
    const auto order = [](const std::string& name) {
      return std::pair<std::size_t, std::string_view>{name.size(), name};
    };
    const auto later =
        std::ranges::find_if(entries_, [&](const Entry& one) { return order(one.report.name) > order(report.name); });
    entry = entries_.insert(later, Entry{});
  }
  if (entry->report.sampler != report.sampler) {
    last_joined_ = now;
    for (auto& [id, incident] : std::exchange(entry->incidents, {})) {
      if (incident) orphaned_.push_back(*incident);
    }
  }
  if (entry->report.sampler != report.sampler || entry->report.sequence != report.sequence) entry->heard = now;
  entry->report = std::move(report);
}

void NodeRoster::excuse_silence(Time now) {
  for (Entry& entry : entries_) {
    if (!silence_.is_open()) entry.heard = now;
  }
}

std::vector<const NodeReport*> NodeRoster::of_attempt() const {
  std::vector<const NodeReport*> reports;
  for (const Entry& entry : entries_) {
    if (entry.report.attempt == attempt_) reports.push_back(&entry.report);
  }
  return reports;
}

std::vector<const NodeReport*> NodeRoster::running() const {
  std::vector<const NodeReport*> reports = of_attempt();
  std::erase_if(reports, [&](const NodeReport* report) { return report->ended || attempt_has_ended_; });
  return reports;
}

std::vector<std::string> NodeRoster::slurm_steps() const {
  std::vector<std::string> steps;
  for (const NodeReport* report : of_attempt()) steps.push_back(report->slurm_step);
  return steps;
}

NodeState NodeRoster::state_of(const Entry& entry, Time now) const {
  if (entry.report.ended || entry.report.attempt != attempt_ || attempt_has_ended_) return NodeState::ended;
  return now - entry.heard > longest_node_silence(report_interval()) ? NodeState::silent : NodeState::reporting;
}

std::vector<Node> NodeRoster::nodes(Time now) const {
  std::vector<Node> nodes;
  nodes.reserve(entries_.size());
  for (const Entry& entry : entries_) {
    const NodeReport& report = entry.report;
    nodes.push_back({report.name, state_of(entry, now), report.ranks, report.gpus, report.energy});
  }
  return nodes;
}

int NodeRoster::missing_nodes() const {
  const std::vector<const NodeReport*> live = running();
  if (live.empty()) return 0;
  const auto seen = std::ranges::count(of_attempt(), live[0]->slurm_step, &NodeReport::slurm_step);
  return std::max(0, live[0]->nodes_expected.value_or(0) - static_cast<int>(seen));
}

bool NodeRoster::covers_job() const {
  const std::vector<const NodeReport*> live = running();
  if (live.empty() || missing_nodes() > 0 || !(live[0]->nodes_expected || live[0]->ranks_expected)) return false;
  std::ptrdiff_t ranks = 0;
  for (const NodeReport* report : of_attempt()) ranks += std::ssize(report->ranks);
  return ranks >= live[0]->ranks_expected.value_or(0);
}

int NodeRoster::running_steps() const {
  std::set<std::string> steps;
  for (const NodeReport* report : running()) steps.insert(report->slurm_step);
  return static_cast<int>(steps.size());
}

bool NodeRoster::is_suspended() const { return std::ranges::any_of(running(), &NodeReport::is_suspended); }

Seconds NodeRoster::report_interval() const {
  return Seconds{std::clamp(static_cast<double>(entries_.size()) / 16, 3.0, 60.0)};
}

Quiet NodeRoster::quiet(std::int64_t look, Time now) const {
  Quiet least{Seconds::max(), Activity::idle};
  for (const Entry& entry : entries_) {
    const NodeState state = state_of(entry, now);
    if (entry.report.attempt != attempt_) continue;
    if (state == NodeState::ended && !entry.report.leaves_tasks) {
      // An earlier step of the same attempt may have had this node.
      const bool is_peer = contains(running(), entry.report.slurm_step, &NodeReport::slurm_step);
      least.ranks.ended += is_peer ? static_cast<int>(entry.report.ranks.size()) : 0;
      continue;
    }
    // A report that is late says nothing of the present.
    const bool is_fresh = entry.report.look == look && now - entry.heard < 2 * report_interval() + Seconds{5};
    const Quiet own = state != NodeState::reporting ? Quiet{Seconds::max(), Activity::unseen}
                                                    : (is_fresh ? entry.report.quiet : Quiet{});
    least = combine(least, own);
  }
  return least;
}

void NodeRoster::judge(Time now) {
  book_.set_time(now);
  for (Incident& incident : std::exchange(orphaned_, {})) incident.clear("the job was restarted");
  for (Entry& entry : entries_) {
    if (entry.report.attempt == attempt_) hand_on_findings(entry);
  }
  judge_silence(now);
}

void NodeRoster::hand_on_findings(Entry& entry) {
  for (Finding finding : entry.report.findings) {
    std::optional<Incident>& incident = entry.incidents.try_emplace(finding.id, Incident{book_}).first->second;
    if (!incident) continue;
    const auto cleared = std::exchange(finding.cleared, std::nullopt);
    const Severity severity = finding.severity;
    finding.node = entry.report.name;
    finding.message = fmt::format("On {}: {}", entry.report.name, finding.message);
    incident->raise(std::move(finding));
    if (cleared) std::exchange(incident, std::nullopt)->clear(*cleared, severity);
  }
}

void NodeRoster::judge_silence(Time now) {
  const Seconds patience = longest_node_silence(report_interval());
  std::vector<std::string> silent;
  for (const Entry& entry : entries_) {
    if (state_of(entry, now) == NodeState::silent) silent.push_back(entry.report.name);
  }
  const int missing = now - last_joined_ > 2 * patience ? missing_nodes() : 0;
  if (!silent.empty()) {
    silence_.raise({.kind = FindingKind::node_silent,
                    .severity = Severity::warning,
                    .message = fmt::format("{} {} stopped reporting.",
                                           (silent.size() > 1 ? "Nodes " : "Node ") + nodes_text(silent),
                                           silent.size() > 1 ? "have" : "has"),
                    .evidence = fmt::format("no report for over {}; {} of {} still report", format_duration(patience),
                                            running().size() - silent.size(), counted(std::ssize(running()), "node")),
                    .advice = "See whether it is up (`scontrol show node`), and can still write to the run folder. "
                              "Until it reports, a hang there cannot be told from work.",
                    .node = silent[0]});
  } else if (missing > 0) {
    silence_.raise({.kind = FindingKind::node_silent,
                    .severity = Severity::warning,
                    .message = fmt::format("No report has come from {}.", counted(missing, "node")),
                    .evidence = fmt::format("the launch has {}", counted(*running()[0]->nodes_expected, "node")),
                    .advice = "Put the run folder, with --dir, on a file system that every node shares."});
  } else if (silence_.is_open()) {
    running().empty() ? silence_.clear("the job has ended there") : silence_.clear("it reports again", Severity::info);
  }
}

std::optional<bool> NodeRoster::oom_killed() const {
  std::optional<bool> killed;
  if (contains(of_attempt(), true, &NodeReport::oom_killed)) return true;
  for (const NodeReport* report : of_attempt()) {
    // Only a last report comes from after the kill.
    if (!report->ended || !report->oom_killed) return std::nullopt;
    killed = false;
  }
  return killed;
}

void NodeRoster::explain(Failure& failure) const {
  const std::vector<const NodeReport*> reports = of_attempt();
  const auto holds_rank = [&](const NodeReport* report) { return contains(report->ranks, failure.rank); };
  const auto faulty =
      std::ranges::find_if(reports, [](const NodeReport* report) { return report->gpu_fault.has_value(); });
  if (faulty != reports.end() && failure.cause != Cause::preempted) {
    const auto rank = holds_rank(*faulty) ? failure.rank : std::nullopt;
    failure = failure_of(Cause::gpu_hardware);
    failure.evidence = *(*faulty)->gpu_fault;
    failure.rank = rank;
    failure.node = (*faulty)->name;
  } else if (const auto holder = std::ranges::find_if(reports, holds_rank); holder != reports.end()) {
    failure.node = (*holder)->name;
  }
}

}  // namespace trainsitter

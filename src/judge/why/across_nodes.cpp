#include "judge/why/across_nodes.hpp"

#include <set>

#include "base/contains.hpp"
#include "base/error.hpp"
#include "judge/why/diagnosis_input.hpp"

namespace trainsitter {
namespace {

// One kind of finding, at its costliest, and the nodes that have it.
struct Spread {
  Bottleneck worst;
  std::vector<std::string> nodes;
};

// These come from the job's output, or from all ranks together.
bool is_of_whole_job(FindingKind kind) {
  return kind == FindingKind::startup || kind == FindingKind::checkpointing || kind == FindingKind::straggler;
}

void add_to_spreads(std::map<FindingKind, Spread>& spreads, const Bottleneck& bottleneck, const std::string& node) {
  Spread& spread = spreads.try_emplace(bottleneck.finding.kind, Spread{bottleneck}).first->second;
  const auto weight = [](const Bottleneck& one) { return std::pair{one.finding.severity, one.cost}; };
  const bool is_worst = weight(bottleneck) > weight(spread.worst);
  if (is_worst) spread.worst = bottleneck;
  // Every node shows a slowdown, and only those that show its cause are to blame.
  if (bottleneck.finding.kind == FindingKind::slowdown && !bottleneck.finding.message.contains(", when ")) return;
  if (spread.nodes.empty() && !is_worst) spread.worst = bottleneck;
  if (!contains(spread.nodes, node)) spread.nodes.insert(is_worst ? spread.nodes.begin() : spread.nodes.end(), node);
}

Bottleneck with_nodes_named(Spread spread, std::size_t all) {
  Finding& finding = spread.worst.finding;
  if (spread.nodes.empty() || is_of_whole_job(finding.kind)) return spread.worst;
  if (spread.nodes.size() > 1) finding.evidence += " (on " + spread.nodes[0] + ")";
  if (spread.nodes.size() < all) finding.node = spread.nodes[0];
  finding.message = fmt::format(
      "On {}: {}", spread.nodes.size() == all && all > 1 ? "every node" : nodes_text(spread.nodes), finding.message);
  return spread.worst;
}

void add_straggler(Diagnosis& diagnosis, const Observations& run, std::span<const NodeObservations> nodes) {
  auto straggler = suspect_straggler({run, diagnosis.usual});
  if (!straggler) return;
  Finding& finding = straggler->finding;
  for (const NodeObservations& node : nodes) {
    if (contains(node.ranks, straggler->rank)) finding.node = node.name;
  }
  if (finding.node) finding.message.insert(finding.message.size() - 1, " on " + *finding.node);
  // What is wrong on its node is the cause, and comes first.
  for (Bottleneck& other : diagnosis.findings) {
    if (other.finding.node && other.finding.node == finding.node && is_bottleneck(other.finding.kind))
      other.cost = std::max(other.cost, straggler->cost);
  }
  const auto use = std::ranges::find(diagnosis.nodes, finding.node, &NodeUse::name);
  if (use != diagnosis.nodes.end()) use->bottlenecks.push_back(finding.kind);
  diagnosis.findings.push_back(std::move(*straggler));
}

// That of the node to blame, if there is one.
std::optional<StepProfile> profile_of(const Diagnosis& whole, const std::map<std::string, StepProfile>& of_nodes) {
  const Finding* const top = whole.bottleneck();
  if (top != nullptr && top->node && of_nodes.contains(*top->node)) return of_nodes.at(*top->node);
  std::vector<StepProfile> profiles;
  profiles.reserve(of_nodes.size());
  for (const auto& [node, profile] : of_nodes) profiles.push_back(profile);
  return merge_profiles(profiles);
}

}  // namespace

Diagnosis diagnose_nodes(Observations run, const std::function<Diagnosis(Observations)>& diagnose_machine) {
  std::vector<NodeObservations> nodes = std::exchange(run.nodes, {});
  run.moments.clear();
  Diagnosis whole;
  std::map<FindingKind, Spread> spreads;
  std::vector<Moment> usuals;
  std::set<std::string> unseen;
  std::map<std::string, StepProfile> profiles;
  for (NodeObservations& node : nodes) {
    Observations own = run;
    own.moments = std::move(node.moments);
    own.surroundings = node.surroundings;
    own.gpu_names = node.gpu_names;
    own.stacks = std::move(node.stacks);
    const Diagnosis diagnosis = diagnose_machine(std::move(own));
    whole.nodes.push_back({node.name, node.ranks, diagnosis.usual});
    for (const Bottleneck& bottleneck : diagnosis.findings) {
      if (bottleneck.finding.kind == FindingKind::straggler) continue;
      add_to_spreads(spreads, bottleneck, node.name);
      if (is_bottleneck(bottleneck.finding.kind) && !is_of_whole_job(bottleneck.finding.kind))
        whole.nodes.back().bottlenecks.push_back(bottleneck.finding.kind);
    }
    if (diagnosis.profile) profiles.emplace(node.name, *diagnosis.profile);
    whole.step_time = diagnosis.step_time;
    if (!whole.all_clear && diagnosis.all_clear)
      whole.all_clear = fmt::format("On {}: {}", node.name, *diagnosis.all_clear);
    unseen.insert(diagnosis.unseen.begin(), diagnosis.unseen.end());
    usuals.push_back(diagnosis.usual);
  }
  whole.usual = mean_of(usuals);
  whole.usual.duration /= static_cast<double>(usuals.size());
  whole.unseen = {unseen.begin(), unseen.end()};
  if (run.surroundings.is_partial)
    whole.unseen.emplace_back("the nodes that have no sampler, or whose reports do not arrive.");

  for (auto& [kind, spread] : spreads) whole.findings.push_back(with_nodes_named(std::move(spread), nodes.size()));
  run.surroundings = nodes[0].surroundings;
  add_straggler(whole, run, nodes);
  std::ranges::stable_sort(whole.findings, std::greater{}, [](const Bottleneck& one) {
    return std::pair{one.finding.kind != FindingKind::slowdown, one.cost};
  });
  whole.profile = profile_of(whole, profiles);
  for (std::int64_t id = 0; Bottleneck & bottleneck : whole.findings) bottleneck.finding.id = ++id;
  if (whole.bottleneck() != nullptr) whole.all_clear.reset();
  return whole;
}

}  // namespace trainsitter

#pragma once

#include <map>

#include "model/diagnosis.hpp"
#include "store/system_series.hpp"

// nodes/ in a run folder: the supervisor writes the bulletin, and each sampler the folder of its node.
namespace trainsitter {

inline constexpr std::size_t max_nodes = 4096;

inline Path nodes_folder(const Path& run) { return run / "nodes"; }
inline Path node_folder(const Path& run, const std::string& name) { return nodes_folder(run) / name; }

Result<> write_bulletin(const Path& run, const Bulletin& bulletin);
std::optional<Bulletin> read_bulletin(const Path& run);

Result<> write_node_report(const Path& run, const NodeReport& report);
std::optional<NodeReport> read_node_report(const Path& run, const std::string& name);
std::vector<NodeReport> read_node_reports(const Path& run);

Result<> write_node_evidence(const Path& run, const std::string& name, const NodeEvidence& evidence);
NodeEvidence read_node_evidence(const Path& run, const std::string& name);

// Reads the sampled stacks of the first nodes, and of the one with the rank that waits least.
void add_stack_samples(const Path& run, std::span<NodeObservations> nodes);

// Follows the series of every node.
class NodeSeries {
 public:
  NodeSeries(Path run, Time run_started) : run_{std::move(run)}, run_started_{run_started} {}

  // Reads what has been added since the last call. `goes_on` is asked before each node.
  std::vector<NodeObservations> poll(const std::function<bool(std::size_t)>& goes_on = {});

 private:
  Path run_;
  Time run_started_;
  std::map<std::string, SystemSeries> series_;
};

}  // namespace trainsitter

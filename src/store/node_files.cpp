#include "store/node_files.hpp"

#include "base/text.hpp"
#include "model/node_json.hpp"
#include "store/stack_files.hpp"

namespace trainsitter {
namespace {

constexpr std::string_view bulletin_file = "bulletin.json";
constexpr std::string_view node_report_file = "status.json";
constexpr std::string_view node_evidence_file = "processes.json";

Json object_in(const Path& file) { return parse_object(read_file(file).value_or("")); }

std::vector<std::string> node_names_in(const Path& run) {
  std::vector<std::string> names;
  for (const auto& entry : list_folder_or_nothing(nodes_folder(run))) {
    if (std::error_code ignored; entry.is_directory(ignored) && names.size() < max_nodes)
      names.push_back(entry.path().filename());
  }
  // n2 comes before n10.
  std::ranges::stable_sort(names, {}, &std::string::size);
  return names;
}

}  // namespace

Result<> write_bulletin(const Path& run, const Bulletin& bulletin) {
  ::mkdir(nodes_folder(run).c_str(), 0777);
  return replace_file(nodes_folder(run) / bulletin_file, to_text(bulletin_json(bulletin)) + "\n");
}

std::optional<Bulletin> read_bulletin(const Path& run) {
  const Json json = object_in(nodes_folder(run) / bulletin_file);
  return json.is_null() ? std::nullopt : std::optional{bulletin_from(json)};
}

Result<> write_node_report(const Path& run, const NodeReport& report) {
  return replace_file(node_folder(run, report.name) / node_report_file, to_text(node_report_json(report)) + "\n");
}

std::optional<NodeReport> read_node_report(const Path& run, const std::string& name) {
  NodeReport report = node_report_from(object_in(node_folder(run, name) / node_report_file));
  return report.name == name ? std::optional{std::move(report)} : std::nullopt;
}

std::vector<NodeReport> read_node_reports(const Path& run) {
  std::vector<NodeReport> reports;
  for (const std::string& name : node_names_in(run)) {
    if (auto report = read_node_report(run, name)) reports.push_back(std::move(*report));
  }
  return reports;
}

Result<> write_node_evidence(const Path& run, const std::string& name, const NodeEvidence& evidence) {
  return replace_file(node_folder(run, name) / node_evidence_file, to_text(node_evidence_json(evidence)) + "\n");
}

NodeEvidence read_node_evidence(const Path& run, const std::string& name) {
  return node_evidence_from(object_in(node_folder(run, name) / node_evidence_file));
}

void add_stack_samples(const Path& run, std::span<NodeObservations> nodes) {
  constexpr std::ptrdiff_t most = 8;
  const auto slowest = std::ranges::min_element(nodes, {}, [](const NodeObservations& node) {
    double least = 1;
    for (const auto& [rank, share] : mean_of(node.moments).rank_waits) least = std::min(least, share);
    return least;
  });
  for (auto node = nodes.begin(); node != nodes.end(); ++node) {
    if (node - nodes.begin() < most || node == slowest) node->stacks = read_stack_samples(node_folder(run, node->name));
  }
}

std::vector<NodeObservations> NodeSeries::poll(const std::function<bool(std::size_t)>& goes_on) {
  std::vector<NodeObservations> nodes;
  for (const NodeReport& report : read_node_reports(run_)) {
    if (goes_on && !goes_on(0)) break;
    SystemSeries& series =
        series_.try_emplace(report.name, node_folder(run_, report.name), run_started_, SystemSeries::Detail::outline)
            .first->second;
    nodes.push_back({report.name, report.ranks, series.poll().moments(), report.surroundings});
    for (const Gpu& gpu : report.gpus) nodes.back().gpu_names.push_back(gpu.name);
  }
  return nodes;
}

}  // namespace trainsitter

#include "model/node_json.hpp"

#include "model/diagnosis_json.hpp"
#include "model/gpu_json.hpp"
#include "model/json_fields.hpp"

namespace trainsitter {

void list_fields(Bulletin& bulletin, auto field) {
  field("time", bulletin.time);
  field("run_started", bulletin.run_started);
  field("attempt", bulletin.attempt);
  field("step", bulletin.step);
  field("finished", bulletin.finished);
  field("seconds_per_step", bulletin.step_time);
  field("eta_seconds", bulletin.eta);
  field("report_interval_seconds", bulletin.report_interval);
  field("look", bulletin.look);
  field("evidence", bulletin.evidence);
  field("warning", bulletin.warning);
  field("warning_signal", bulletin.warning_signal);
}

void list_fields(StepPart& part, auto field) {
  field("name", part.name);
  field("longest_seconds", part.longest);
  field("stayed_seconds", part.stayed);
}

void list_fields(NodeReport& report, auto field) {
  field("name", report.name);
  field("sampler", report.sampler);
  field("sequence", report.sequence);
  field("attempt", report.attempt);
  field("slurm_step", report.slurm_step);
  field("nodes_expected", report.nodes_expected);
  field("ranks_expected", report.ranks_expected);
  field("ranks", report.ranks);
  field("suspended", report.is_suspended);
  field("look", report.look);
  field("quiet_seconds", report.quiet.length);
  field("activity", report.quiet.kind);
  field("pause", report.quiet.pause);
  field("proof", report.quiet.proof);
  field("gpus_wait", report.quiet.gpus_wait);
  field("ranks_alive", report.quiet.ranks.alive);
  field("ranks_in_collectives", report.quiet.ranks.in_collectives);
  field("ranks_ended", report.quiet.ranks.ended);
  field("world_size", report.quiet.ranks.world_size);
  field("part", report.quiet.part);
  field("ended", report.ended);
  field("leaves_tasks", report.leaves_tasks);
  field("exit_status", report.exit_status);
  field("oom_killed", report.oom_killed);
  field("gpu_fault", report.gpu_fault);
}

void list_fields(Frame& frame, auto field) {
  field("function", frame.function);
  field("file", frame.file);
  field("line", frame.line);
}

void list_fields(ProcessSnapshot& process, auto field) {
  std::string state{process.state};
  field("pid", process.pid);
  field("name", process.name);
  field("rank", process.rank);
  field("state", state);
  field("wait_channel", process.wait_channel);
  field("stack", process.stack);
  if (!state.empty() && state[0] != process.state) process.state = state[0];
}

void list_fields(NodeEvidence& evidence, auto field) {
  field("answers", evidence.answers);
  field("processes", evidence.processes);
}

void list_fields(Node& node, auto field) {
  field("name", node.name);
  field("state", node.state);
  field("ranks", node.ranks);
}

Json bulletin_json(const Bulletin& bulletin) { return fields_json(bulletin); }
Bulletin bulletin_from(const Json& json) { return fields_from<Bulletin>(json); }

Json node_report_json(const NodeReport& report) {
  Json json = fields_json(report);
  json.update({{"findings", json_of(report.findings)},
               {"gpus", gpus_json(report.gpus)},
               {"energy", energy_json(report.energy)},
               {"surroundings", surroundings_json(report.surroundings)}});
  return json;
}

NodeReport node_report_from(const Json& json) {
  auto report = fields_from<NodeReport>(json);
  for (const Json& one : member(json, "findings")) {
    if (auto finding = finding_from(one)) report.findings.push_back(std::move(*finding));
  }
  report.gpus = gpus_from(member(json, "gpus"));
  report.energy = energy_from(member(json, "energy"));
  report.surroundings = surroundings_from(member(json, "surroundings"));
  return report;
}

Json node_evidence_json(const NodeEvidence& evidence) { return fields_json(evidence); }
NodeEvidence node_evidence_from(const Json& json) { return fields_from<NodeEvidence>(json); }

Json nodes_json(std::span<const Node> nodes) {
  Json list = Json::array();
  for (const Node& node : nodes) {
    list.push_back(fields_json(node));
    list.back().update({{"gpus", gpus_json(node.gpus)}, {"energy", energy_json(node.energy)}});
  }
  return list;
}

std::vector<Node> nodes_from(const Json& json) {
  std::vector<Node> nodes;
  for (const Json& one : json) {
    nodes.push_back(fields_from<Node>(one));
    nodes.back().gpus = gpus_from(member(one, "gpus"));
    nodes.back().energy = energy_from(member(one, "energy"));
  }
  return nodes;
}

}  // namespace trainsitter

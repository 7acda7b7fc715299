#include "present/verdict_json.hpp"

#include "base/secrets.hpp"
#include "model/gpu_json.hpp"
#include "model/node_json.hpp"

namespace trainsitter {
namespace {

Json reported(const SeriesSummary& series) {
  return {{"name", mask_secrets(series.name)}, {"points", series.points},        {"first_step", series.first_index},
          {"first", json_of(series.first)},    {"last_step", series.last_index}, {"last", json_of(series.last)}};
}

Json reported(const TimeAccount& account) {
  return {
      {"productive_seconds", json_of(account.productive)}, {"startup_seconds", json_of(account.startup)},
      {"stalled_seconds", json_of(account.stalled)},       {"repeated_seconds", json_of(account.repeated)},
      {"queued_seconds", json_of(account.queued)},         {"productive_share", json_of(account.productive_share())}};
}

Json reported(const RunSummary& run) {
  return {{"folder", run.folder},
          {"state", name_of(run.state)},
          {"exit_status", json_of(run.exit_status)},
          {"duration_seconds", json_of(run.duration)},
          {"time", run.account ? reported(*run.account) : Json{}}};
}

Json reported(const TreeLoad& load) {
  return {{"processes", load.processes},
          {"cpu_cores", json_of(load.cpu_cores)},
          {"memory_bytes", load.resident_bytes},
          {"read_bytes_per_second", json_of(load.read_bytes_per_second)},
          {"write_bytes_per_second", json_of(load.written_bytes_per_second)}};
}

Json reported(const DiskSpace& disk) {
  return {{"path", disk.path}, {"used_percent", json_of(disk.used_percent())}, {"free_bytes", disk.available_bytes}};
}

Json reported(const CheckpointSurvey& survey) {
  const CheckpointReport* const good = survey.newest_good();
  return {{"folder", survey.folder},
          {"count", survey.count},
          {"bytes", survey.bytes},
          {"newest_good", good != nullptr ? json_of(*good) : Json{}}};
}

Json reported(const Finding& finding) { return json_of(with_secrets_masked(finding)); }
Json reported(const Failure& failure) { return json_of(with_secrets_masked(failure)); }
Json reported(const Trial& trial) {
  return {{"hyperparameters", json_of(trial.hyperparameters)}, {"progress", json_of(trial.progress)}};
}
Json reported(const std::string& remark) { return mask_secrets(remark); }

template <typename T>
Json reported(const std::vector<T>& values) {
  Json array = Json::array();
  for (const T& value : values) array.push_back(reported(value));
  return array;
}

template <typename T>
Json reported(const std::optional<T>& value) {
  return value ? reported(*value) : Json{};
}

Json reported(const Verdict& verdict) {
  return {{"status", name_of(verdict.status())},
          {"progress", json_of(verdict.progress)},
          {"findings", reported(verdict.findings)},
          {"failure", reported(verdict.failure)},
          {"attempts", verdict.run ? Json(verdict.run->attempts) : Json{}},
          {"run", reported(verdict.run)},
          {"job", reported(verdict.load)},
          {"disk", reported(verdict.disk)},
          {"checkpoints", reported(verdict.checkpoints)},
          {"gpus", gpus_json(verdict.gpus)},
          {"energy", energy_json(verdict.energy)},
          {"nodes", nodes_json(verdict.nodes)},
          {"parameters", json_of(verdict.parameters)},
          {"setup", verdict.run ? setup_json(verdict.setup) : Json{}},
          {"trials", reported(verdict.trials)},
          {"sources", verdict.sources},
          {"remarks", reported(verdict.remarks)},
          {"series", reported(verdict.series)}};
}

}  // namespace

std::string verdict_json(const Verdict& verdict) { return to_text(reported(verdict)) + "\n"; }

std::string finding_json(const Finding& finding) { return to_text({{"finding", reported(finding)}}) + "\n"; }

std::string error_json(std::string_view message) {
  Json json = reported(Verdict{});
  json["error"] = mask_secrets(message);
  return to_text(json) + "\n";
}

}  // namespace trainsitter

#include "fuzz/fuzz_reader.hpp"
#include "judge/node_roster.hpp"
#include "judge/why/diagnose.hpp"
#include "model/node_json.hpp"
#include "policy/state.hpp"
#include "present/prometheus.hpp"
#include "present/verdict_json.hpp"
#include "present/verdict_text.hpp"
#include "present/view/report.hpp"
#include "query/observations.hpp"
#include "query/stored_run.hpp"
#include "scheduler/scontrol.hpp"
#include "support/scratch_folder.hpp"

// What is read back from a run folder, and from Slurm.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace trainsitter;
  const std::string text{as_bytes(data, size)};
  std::ignore = parse_slurm_job(text);
  std::ignore = parse_slurm_steps(text);

  const Json json = parse_object(text);
  NodeRoster roster;
  roster.take(node_report_from(json), Time{});
  roster.judge(time_at(1000));
  std::ignore = node_evidence_from(json);
  std::ignore = encode(decode_policy_state(text));

  static const ScratchFolder folder;
  folder.write("run.json", text);
  const RunRecord record = read_run_record(folder.path()).value_or(RunRecord{});
  RunView runs[] = {{.verdict = {.progress = record.progress,
                                 .findings = roster.book().all(),
                                 .failure = record.failure,
                                 .run = summary_of("run", record),
                                 .checkpoints = record.checkpoints,
                                 .gpus = record.gpus,
                                 .energy = record.energy,
                                 .nodes = record.nodes},
                     .observations = observations_of("run", record, {}),
                     .attempts = record.attempts,
                     .began = record.started,
                     .until = record.updated}};
  runs[0].diagnosis = diagnose(runs[0].observations);
  std::ignore = report_html(runs) + prometheus_text("run", runs[0].verdict, Time{});
  std::ignore = summary_text(runs[0].verdict, {}) + verdict_json(runs[0].verdict);
  return 0;
}

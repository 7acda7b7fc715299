#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "model/diagnosis.hpp"
#include "model/json.hpp"

namespace trainsitter {

inline constexpr int run_format_version = 1;

// Settings by their long names, as text.
using SettingValues = std::map<std::string, std::string>;

struct RecordedProcess {
  int pid = 0;
  std::uint64_t start_ticks = 0;
};

// What ties a run to its next allocation.
struct SlurmIdentity {
  std::string job;
  std::string task;  // Empty for a batch script.
  int restart_count = 0;
};

// What `resume` needs beside the command.
struct RunLaunch {
  SettingValues settings;       // With "***" for what may hold a secret.
  std::size_t added_words = 0;  // So many at the command's end were given to `resume`.
  std::string program;          // Where the PATH led.
  SettingValues devices;        // The variables that chose its GPUs.
  bool was_attached = false;    // The job was started by someone else.
  std::string folder;           // The run folder's real path.
  bool is_unmasked = false;     // Its command had no secret, so any stars in it are its own.
};

// The content of run.json.
struct RunRecord {
  std::string name;
  std::vector<std::string> command;  // With secrets masked.
  std::string directory;
  std::string host;
  std::string pid_space;
  RecordedProcess front;
  RecordedProcess watcher;
  SettingValues settings;  // Only those that bear on reading and judging.

  bool reads_metrics = false;  // The series come from --metrics, not from the job's output.

  bool watches_checkpoints = false;

  RunState state = RunState::running;
  Time started;
  Time updated;
  std::optional<Time> ended;
  std::optional<int> exit_status;
  std::vector<Attempt> attempts;
  std::optional<Failure> failure;
  // These are as of `updated`.
  Progress progress;
  std::optional<FindingKind> open_finding;  // The worst that has not cleared.
  std::vector<Gpu> gpus;
  std::optional<Energy> energy;
  std::optional<std::int64_t> parameters;
  std::optional<CheckpointSurvey> checkpoints;  // With only the newest few.
  Timing timing;
  Surroundings surroundings;
  std::vector<Node> nodes;  // Without their GPUs, which are in their own reports.
  std::optional<SlurmIdentity> slurm;
  RunLaunch launch;
  RunSetup setup;
  std::vector<Trial> trials;
};

Json launch_json(const RunLaunch& launch);
RunLaunch launch_from(const Json& json);

Result<> write_run_record(const Path& folder, const RunRecord& record);

// The error's number is ENOTSUP if a later version of the program wrote it.
Result<RunRecord> read_run_record(const Path& folder);

}  // namespace trainsitter

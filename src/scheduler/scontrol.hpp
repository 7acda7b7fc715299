#pragma once

#include <future>
#include <string>
#include <vector>

#include "store/run_record.hpp"

// Slurm's commands, and what they print.
namespace trainsitter {

// Nothing outside Slurm.
std::optional<SlurmIdentity> own_slurm_identity();

struct SlurmJob {
  std::string state;
  std::string reason;
  std::string excluded_nodes;
  std::optional<Seconds> limit;
  std::optional<Seconds> time_left;
  int restarts = 0;
  std::optional<std::string> ban_on_requeue;

  bool is_running() const { return state == "RUNNING"; }
  bool has_timed_out() const { return state == "TIMEOUT" || (state == "COMPLETING" && reason == "TimeLimit"); }
};

struct SlurmStep {
  std::string id;  // "123.4"
  std::string srun_host;
  int srun_pid = 0;
};

Result<SlurmJob> parse_slurm_job(const Result<std::string>& answer);
std::vector<SlurmStep> parse_slurm_steps(std::string_view text);

using SlurmAnswer = std::future<Result<std::string>>;

// Runs the command on a thread of its own, for at most 10 s. The answer need not be waited for.
SlurmAnswer ask_slurm(std::vector<std::string> command);
bool has_come(const SlurmAnswer& answer, Seconds patience = Seconds{0});

}  // namespace trainsitter

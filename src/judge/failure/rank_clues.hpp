#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace trainsitter {

// Works out which rank a line without a label is about, from what NCCL and the launchers say elsewhere.
class RankClues {
 public:
  void read(std::string_view line);

  // The global rank that the line itself names, or whose process wrote it.
  std::optional<int> rank_in(std::string_view line) const;
  // The process that a launcher's line says has failed.
  static std::optional<int> failed_pid_in(std::string_view line);
  std::optional<int> rank_of_pid(int pid) const;
  std::optional<std::string> node_of_rank(int rank) const;
  // The node that a line from srun is about.
  static std::optional<std::string> node_in(std::string_view line);

  // The rank that torchrun's or mpirun's summary calls the root cause. It may be a victim.
  std::optional<int> blamed_by_launcher() const { return blamed_; }
  void forget_blame() { blamed_.reset(); }

 private:
  void read_hosts(std::string_view line);

  std::map<std::string, int> nccl_ranks_;  // By "host:pid".
  std::map<int, int> ranks_by_pid_;
  std::map<int, std::string> nodes_by_rank_;  // From torchrun's summary.
  std::map<int, std::string> nodes_by_task_;  // From srun, whose tasks may be launchers and not ranks.
  std::string summary_host_;
  std::optional<int> summary_rank_;
  bool in_root_cause_ = false;
  std::optional<int> blamed_;
};

}  // namespace trainsitter

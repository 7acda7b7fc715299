#include "judge/failure/rank_clues.hpp"

#include <re2/re2.h>

#include <utility>

#include "base/text.hpp"

namespace trainsitter {
namespace {

constexpr std::size_t max_processes = 16384;

template <typename... Groups>
bool extract(std::string_view line, const RE2& pattern, Groups&... groups) {
  return RE2::PartialMatch({line.data(), line.size()}, pattern, &groups...);
}

}  // namespace

void RankClues::read_hosts(std::string_view line) {
  static const RE2 summary_host{R"(^\s*host\s+: ([\w.-]{1,100})\s*$)", RE2::Latin1};
  static const RE2 srun_tasks{R"(srun: error: ([\w.-]{1,100}): tasks? (\d{1,6})(?:-(\d{1,6}))?)", RE2::Latin1};
  std::string node;
  std::string last;
  int first = 0;
  if (line.contains("host ")) extract(line, summary_host, summary_host_);
  if (!line.contains("srun: error: ") || nodes_by_task_.size() > max_processes ||
      !extract(line, srun_tasks, node, first, last))
    return;
  for (int task = first; task <= std::min(parse_integer<int>(last).value_or(first), first + 256); ++task)
    nodes_by_task_[task] = node;
}

std::optional<std::string> RankClues::node_in(std::string_view line) {
  static const RE2 srun_error{R"(srun: error: (?:Node failure on ([\w.-]{1,100})|([\w.-]{1,100}): tasks? \d))",
                              RE2::Latin1};
  std::string failed;
  std::string of_task;
  return extract(line, srun_error, failed, of_task) ? std::optional{failed + of_task} : std::nullopt;
}

std::optional<std::string> RankClues::node_of_rank(int rank) const {
  // With no srun, there is one machine, or each has a log of its own.
  if (nodes_by_task_.empty()) return std::nullopt;
  const auto& nodes = ranks_by_pid_.empty() ? nodes_by_task_ : nodes_by_rank_;
  const auto found = nodes.find(rank);
  return found == nodes.end() ? std::nullopt : std::optional{found->second};
}

void RankClues::read(std::string_view line) {
  read_hosts(line);
  if (line.contains("Process name: [[") && !blamed_) {
    static const RE2 mpi_process{R"(\[\[\d+,\d+\],(\d{1,6})\])", RE2::Latin1};
    if (int first = 0; extract(line, mpi_process, first)) blamed_ = first;
  }
  if (!line.contains("rank") && !line.contains("(pid: ") && !line.contains("Root Cause")) return;
  static const RE2 nccl_start{R"((\S{1,100}:\d+):\d+ \[\d+\] NCCL INFO .*comm \w+ rank (\d+) n[rR]anks)", RE2::Latin1};
  static const RE2 launcher_failed{R"(local_rank: (\d+) \(pid: (\d+)\))", RE2::Latin1};
  static const RE2 summary_rank{R"(\brank\s+: (\d+) \(local_rank)", RE2::Latin1};
  static const RE2 summary_pid{R"(exitcode\s+: \S+ \(pid: (\d+)\))", RE2::Latin1};
  std::string process;
  int rank = 0;
  int pid = 0;
  if (ranks_by_pid_.size() > max_processes) ranks_by_pid_.clear();
  if (line.contains("Root Cause (first observed")) {
    in_root_cause_ = true;
  } else if (line.contains("NCCL INFO")) {
    // A process's first communicator is the one that spans the job.
    if (nccl_ranks_.size() < max_processes && extract(line, nccl_start, process, rank))
      nccl_ranks_.emplace(process, rank);
  } else if (extract(line, launcher_failed, rank, pid)) {
    ranks_by_pid_[pid] = rank;  // Right on the first node, and corrected by the summary that follows.
  } else if (extract(line, summary_rank, rank)) {
    summary_rank_ = rank;
    if (!summary_host_.empty() && nodes_by_rank_.size() < max_processes)
      nodes_by_rank_[rank] = std::exchange(summary_host_, {});
    if (std::exchange(in_root_cause_, false) && !blamed_) blamed_ = rank;
  } else if (summary_rank_ && extract(line, summary_pid, pid)) {
    ranks_by_pid_[pid] = *summary_rank_;
  }
}

std::optional<int> RankClues::rank_in(std::string_view line) const {
  static const RE2 nccl_process{R"((\S+:\d+):\d+ \[\d+\] .*NCCL WARN)", RE2::Latin1};
  static const RE2 named{
      R"((?:\[[Rr]ank ?|: Rank |srun: error: \S+ tasks? |: process |process rank |RankID:)(\d{1,6})\b)", RE2::Latin1};
  std::string process;
  int rank = 0;
  if (extract(line, nccl_process, process)) {
    const auto found = nccl_ranks_.find(process);
    return found == nccl_ranks_.end() ? std::nullopt : std::optional{found->second};
  }
  return extract(line, named, rank) ? std::optional{rank} : std::nullopt;
}

std::optional<int> RankClues::failed_pid_in(std::string_view line) {
  static const RE2 failed{R"(exitcode.*\(pid: (\d+)\))", RE2::Latin1};
  int pid = 0;
  return extract(line, failed, pid) ? std::optional{pid} : std::nullopt;
}

std::optional<int> RankClues::rank_of_pid(int pid) const {
  const auto found = ranks_by_pid_.find(pid);
  return found == ranks_by_pid_.end() ? std::nullopt : std::optional{found->second};
}

}  // namespace trainsitter

#pragma once

#include <functional>
#include <set>

#include "base/files.hpp"
#include "model/job_control.hpp"
#include "model/json.hpp"
#include "model/probe_facts.hpp"
#include "model/run_snapshot.hpp"

namespace trainsitter {

// A step of the leading process, or values that it has logged.
struct ProbeRecord {
  bool is_logged = false;    // By a framework or to a tracker; otherwise the probe has counted and sampled it.
  std::optional<Time> time;  // Nothing for what was written before we came.
  std::optional<std::int64_t> step;
  std::optional<std::int64_t> total;
  std::string values;  // A line of JSON, or empty.
};

// Reads the facts that the probe writes in each process of a job.
class ProbeReader {
 public:
  ProbeReader(const Path& run_folder, std::function<void(const ProbeRecord&)> on_record);

  // Without `now`, it is all of the past.
  void poll(std::optional<Time> now);
  void begin_attempt(int attempt);

  bool is_heard() const { return !processes_.empty(); }
  ProbeFacts facts() const;
  const ReportedSaves& saves() const { return saves_; }
  // A framework that reports all that it logs is running, or was the last to.
  bool framework_leads() const { return framework_leads_; }
  LoopEnd loop_end() const { return has_reached_total_ ? LoopEnd::complete : loop_end_; }
  std::optional<Time> loop_ended() const { return loop_ended_; }
  // The first that nothing caught, and its rank.
  const std::optional<std::pair<std::string, int>>& exception() const { return exception_; }
  TensorLooks take_looks() { return std::exchange(looks_, {}); }
  std::vector<Note> take_notes() { return std::exchange(notes_, {}); }

 private:
  struct Process {
    std::uint64_t bytes_read = 0;
    Seconds clock_offset = Seconds::max();
    int rank = -1;
    bool takes_orders = false;
    std::string phase;
    Time last_heard;
    Time save_began;
  };

  void list_processes();
  void read(const std::string& name, Process& process, std::optional<Time> now);
  void take(const Json& fact, Process& process, Time time);
  void take_loop(const Json& fact, Process& process, Time time);
  void take_save(const Json& fact, Process& process, Time time);
  void take_reply(const Json& fact, const Process& process);
  void take_record(const Json& fact, Process& process, std::optional<Time> time);

  Path folder_;
  std::function<void(const ProbeRecord&)> on_record_;
  int attempt_ = 0;
  std::map<std::string, Process> processes_;
  std::string last_in_turn_;
  const Process* lead_ = nullptr;
  Time last_time_;

  ProbeFacts facts_;
  std::size_t ranks_ = 1;
  bool framework_leads_ = false;
  bool has_reached_total_ = false;
  LoopEnd loop_end_ = LoopEnd::none;
  std::optional<Time> loop_ended_;
  std::map<int, std::int64_t> promises_;
  std::set<int> answers_;
  ReportedSaves saves_;
  std::vector<std::string> save_order_;
  std::map<std::string, std::size_t> saves_awaited_;  // How many ranks have yet to end each of a framework's.
  std::optional<std::pair<std::string, int>> exception_;
  std::set<std::string> remarks_;  // Each is made once.
  std::vector<Note> notes_;
  TensorLooks looks_;
};

}  // namespace trainsitter

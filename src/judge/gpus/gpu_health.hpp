#pragma once

#include <map>

#include "judge/finding_book.hpp"
#include "model/gpu.hpp"

namespace trainsitter {

// A sign that a GPU's hardware or firmware has failed.
struct GpuFault {
  std::string uuid;
  std::string evidence;
  Time time;
  bool bars_gpu = true;  // Otherwise only the job is lost.
};

// Xids, ECC errors, lost boards and lasting slowdowns among a job's GPUs.
class GpuHealthDetector {
 public:
  explicit GpuHealthDetector(FindingBook& book) : book_{book}, driver_{book} {}

  void judge(std::span<const Gpu> gpus, Time now, std::optional<std::int64_t> step);
  // Nothing while the driver answers.
  void judge_driver(const std::optional<std::string>& trouble);
  void begin_attempt();

  // Of this attempt: the latest of each GPU.
  const std::vector<GpuFault>& faults() const { return faults_; }

 private:
  struct Watch {
    explicit Watch(FindingBook& book) : presence{book}, memory{book}, slowdown{book}, stray{book} {}
    Incident presence;
    Incident memory;
    Incident slowdown;
    Incident stray;
    bool needed_no_reset = false;
    Time expects_ecc_error_until;  // An Xid has told of one that was contained.
    std::map<int, Incident> xids;
    std::optional<std::uint64_t> ecc_errors;
    std::optional<Time> silent_since;
    std::optional<Time> slowed_since;
    Time last_slowed;
  };

  void judge_presence(const Gpu& gpu, Watch& watch);
  void judge_xid(const Gpu& gpu, Watch& watch, int xid);
  void judge_memory(const Gpu& gpu, Watch& watch);
  void judge_slowdown(const Gpu& gpu, Watch& watch);
  void raise(Incident& incident, const Gpu& gpu, Severity severity, std::string message, std::string evidence,
             std::string_view advice, bool bars_gpu = true);
  void report_stray(const Gpu& gpu, Watch& watch) const;

  FindingBook& book_;
  Incident driver_;
  std::map<std::string, Watch> watches_;
  std::vector<GpuFault> faults_;
  Time now_;
  std::optional<std::int64_t> step_;
};

// "1,100 of 1,980 MHz, at 91 °C"
std::string slowdown_evidence(const Gpu& gpu);
// "by heat"
std::string_view slowdown_cause(Throttle throttle);

}  // namespace trainsitter

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/names.hpp"

namespace trainsitter {

enum class Cause : std::uint8_t {
  gpu_oom,
  host_oom,
  shm_exhausted,
  disk_full,
  resource_limit,
  storage_io,
  collective_timeout,
  network,
  gpu_hardware,
  driver_mismatch,
  device_assert,
  port_in_use,
  dataloader_crash,
  checkpoint_corrupt,
  non_finite,
  preempted,
  segfault,
  user_code,
  killed,
  hang,
  not_resuming,
  finding,  // We stopped it over another kind of finding.
  unknown,
};

template <>
struct EnumNames<Cause> {
  static constexpr std::string_view names[] = {"gpu_oom",
                                               "host_oom",
                                               "shm_exhausted",
                                               "disk_full",
                                               "resource_limit",
                                               "storage_io",
                                               "collective_timeout",
                                               "network",
                                               "gpu_hardware",
                                               "driver_mismatch",
                                               "device_assert",
                                               "port_in_use",
                                               "dataloader_crash",
                                               "checkpoint_corrupt",
                                               "non_finite",
                                               "preempted",
                                               "segfault",
                                               "user_code",
                                               "killed",
                                               "hang",
                                               "not_resuming",
                                               "finding",
                                               "unknown"};
};

// Why a job died.
struct Failure {
  Cause cause{};
  std::optional<int> rank;
  bool restart_helps = false;
  std::string message;
  std::string evidence;
  std::string advice;
  std::optional<std::string> node;
  std::vector<int> ranks;  // Where it is known that several are at the root. `rank` is the first.

  bool operator==(const Failure&) const = default;
};

// How a job that we launched came to its end.
struct JobExit {
  int status = 0;                  // As a shell reports it: 128 + N for signal N.
  std::optional<int> signal;       // The signal that ended its main process.
  std::optional<int> stop_signal;  // The signal with which someone asked it to stop.
  std::optional<bool> oom_killed;  // Whether the kernel's count of out-of-memory kills rose meanwhile.
  bool ran_elsewhere = false;      // Behind a launcher, which as a rule says so if memory ran out.
};

// Its cause, as people are told it. A closed terminal is among the causes `preempted` for programs.
std::string_view cause_label(const Failure& failure);

// "rank 3 on n2", "rank 3", "n2" or nothing.
std::string origin_of(const Failure& failure);

// "SIGTERM"
std::string signal_name(int number);

}  // namespace trainsitter

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "control/gpus/picker.hpp"
#include "gpu/bandwidth.hpp"
#include "model/waiting.hpp"
#include "notify/alerts/destination.hpp"
#include "notify/metrics/metrics_server.hpp"
#include "observe/checkpoint_verifier.hpp"
#include "observe/source_analysis.hpp"
#include "policy/options.hpp"
#include "store/probe_files.hpp"
#include "store/run_record.hpp"

namespace trainsitter {

inline constexpr int most_gpus_picked = 128;

enum class ExportFormat : std::uint8_t { csv, jsonl, tensorboard, prometheus };

template <>
struct EnumNames<ExportFormat> {
  static constexpr std::string_view names[] = {"csv", "jsonl", "tensorboard", "prometheus"};
};

enum class RunOrder : std::uint8_t { name, started, duration, goal };

template <>
struct EnumNames<RunOrder> {
  static constexpr std::string_view names[] = {"name", "started", "duration", "goal"};
};

// Everything that a flag, a variable or the settings file can set.
struct Settings {
  AnalysisOptions analysis;
  bool json = false;
  bool quiet = false;
  bool verbose = false;

  std::optional<Path> dir;
  std::optional<std::string> name;
  std::optional<Path> metrics;
  bool force = false;
  bool detach = false;

  bool follow = false;
  std::optional<std::size_t> lines;
  WaitEvent until = WaitEvent::end;
  std::optional<Seconds> timeout;
  RunOrder order = RunOrder::name;
  std::string filter;  // Words that must all fit.

  std::optional<pid_t> pid;
  Seconds interval{60};
  bool check_once = false;

  std::optional<Path> output;
  ExportFormat format = ExportFormat::csv;
  bool system = false;

  bool probe = false;  // Its deeper checks; the probe itself runs unless `no_probe`.
  bool no_probe = false;
  ProfileOptions profile;
  std::optional<ProfileSchedule> profile_schedule;
  bool by_shape = false;
  std::size_t rows = 8;

  PickOptions pick;
  BandwidthOptions bandwidth;
  std::optional<Seconds> burn;
  CheckpointOptions checkpoints;
  RecoveryOptions recovery;
  AlertOptions alerts;
  std::optional<ListenAddress> listen;
  std::optional<std::string> restart_command;
  std::optional<std::string> mirror;
  std::optional<Path> resume_from;
  bool fresh = false;
  bool after_checkpoint = false;
  bool quick = false;
  bool yes = false;
  std::optional<std::int64_t> before;

  Path runs_folder() const { return dir.value_or("runs"); }
};

struct Invocation {
  std::vector<std::string> arguments;
  SettingValues values;  // From all three places, as text.
  Settings settings;
  std::vector<std::string> added;  // The words after `resume --`.
  SettingValues flags;
  std::optional<Path> config;
};

}  // namespace trainsitter

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/checkpoint.hpp"
#include "model/failure.hpp"
#include "model/finding.hpp"
#include "model/gpu.hpp"
#include "model/node.hpp"
#include "model/reading.hpp"
#include "model/resources.hpp"
#include "model/series.hpp"
#include "model/setup.hpp"
#include "model/time_account.hpp"

namespace trainsitter {

// The values are the exit statuses of monitoring plugins.
enum class Status : std::uint8_t { ok, warning, critical, unknown };

template <>
struct EnumNames<Status> {
  static constexpr std::string_view names[] = {"ok", "warning", "critical", "unknown"};
};

// What the run is for: a validation score or loss, or a reward.
struct Goal {
  std::string name;
  std::optional<Direction> direction;  // Unknown for a name that only the user knows, and so then is the best.
  double first = 0;
  double last = 0;
  std::optional<double> best;
  std::optional<Position> best_at;
};

struct Progress {
  std::optional<Position> position;
  std::optional<double> loss;
  std::optional<double> first_loss;
  std::optional<double> best_loss;
  std::optional<double> grad_norm;
  std::int64_t loss_points = 0;
  std::optional<Seconds> step_time;  // Per unit of the position's index.
  std::optional<Seconds> eta;
  LossChoice loss_choice;
  std::int64_t rewinds = 0;
  bool finished = false;
  std::optional<Position> best_validation;  // Where its loss was lowest.
  bool best_is_mean = false;                // Of several readings of a noisy loss.
  std::optional<Goal> goal;

  std::optional<double> percent() const;
  // As under a progress bar that draws only its last frame when it has no terminal.
  bool was_silent_until_the_end() const { return loss_points == 1 && finished && position && position->index > 1; }
};

// One of several trainings that follow each other in one command.
struct Trial {
  Progress progress;
  std::optional<Time> began;  // These two are of its first and last reading.
  std::optional<Time> ended;
  Hyperparameters hyperparameters;
  std::optional<std::size_t> number;  // Hydra's, which also counts those that took no step.
  bool has_failed = false;            // Hydra says so.
};

enum class RunState : std::uint8_t { running, finished, failed, stopped, lost, requeued };

template <>
struct EnumNames<RunState> {
  static constexpr std::string_view names[] = {"running", "finished", "failed", "stopped", "lost", "requeued"};
};

// What is known only of a run that we launched.
struct RunSummary {
  std::string folder;
  RunState state{};
  std::optional<int> exit_status;
  std::optional<Seconds> duration;
  int attempts = 0;
  std::optional<TimeAccount> account;
};

struct Verdict {
  Progress progress;
  std::vector<Finding> findings;
  std::optional<Failure> failure;
  std::optional<RunSummary> run;
  std::vector<std::string> sources;
  std::vector<SeriesSummary> series;
  std::vector<std::string> remarks;  // What was skipped, and which checks are off.
  std::optional<TreeLoad> load;      // Of a live job.
  std::optional<DiskSpace> disk;
  std::optional<CheckpointSurvey> checkpoints;
  std::vector<Gpu> gpus;  // The job's, as last read.
  std::optional<Energy> energy;
  std::optional<std::int64_t> parameters;  // In the job's optimizers, by the probe.
  std::optional<Finding> bottleneck;       // If one is clear, at the end of a run.
  std::vector<Node> nodes;
  std::optional<Time> last_step_time;
  RunSetup setup;
  std::vector<Trial> trials;  // None unless there are several.

  Status status() const;
};

Status worst_status(std::span<const Finding> findings);

// For findings from another judge, which need new ids.
void add_findings(Verdict& verdict, std::vector<Finding> findings);

}  // namespace trainsitter

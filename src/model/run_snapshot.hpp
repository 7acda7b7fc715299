#pragma once

#include "model/diagnosis.hpp"
#include "model/flight_record.hpp"
#include "model/mirror_status.hpp"
#include "model/probe_facts.hpp"
#include "model/snapshot.hpp"
#include "model/tensor_looks.hpp"
#include "model/verdict.hpp"

namespace trainsitter {

// Whether a job has left its training loop.
enum class LoopEnd : std::uint8_t {
  none,
  announced,  // By a closing line, which trainers print after any stop.
  complete,   // It has reached its total, or says that it has no more to gain.
};

// A reading, and when it arrived.
struct LoggedStep {
  Time time;
  Position position;
  std::optional<double> loss;
  double loss_noise = 0;  // If it is known: how far a reading usually is from the one before.
};

// How a live job's steps are going.
struct TrainingStatus {
  Progress progress;
  LoopEnd loop_end = LoopEnd::none;
  bool has_stepped = false;         // In this attempt, perhaps before we came.
  std::optional<LoggedStep> first;  // These two are of this attempt, and were seen as they arrived.
  std::optional<LoggedStep> last;
  bool counted_by_probe = false;  // Such a count may begin anew in a job that has resumed.
  Time last_progress;
  std::optional<Seconds> usual_interval;
  Seconds longest_pause{0};
  bool is_stepping = false;  // At its usual pace.
  std::string pause;         // What it has said that it is doing since its last step, such as "saving".
  bool loss_stays_broken = false;
  bool rise_lasts = false;  // The loss has diverged, and has had the time to show that it is not coming down.

  bool steps_are_over() const { return loop_end != LoopEnd::none; }
  // Nothing before the attempt's first reading.
  std::optional<Position> position() const { return has_stepped ? progress.position : std::nullopt; }
  std::optional<std::int64_t> step() const { return has_stepped ? progress.position->step() : std::nullopt; }
};

// The findings of one log, or of the nodes, under that source's own ids.
struct SourceFindings {
  std::int64_t source = 0;
  std::vector<Finding> findings;
};

// One reading of a job's GPUs.
struct GpuSample {
  Time time;
  std::optional<std::vector<Gpu>> gpus;  // Nothing if the driver listed none.
  std::optional<std::string> driver_trouble;
};

// One look at the checkpoints that are a run's own.
struct CheckpointSample {
  CheckpointSurvey survey;
  std::optional<DiskSpace> disk;
  std::optional<LoggedStep> logged_at_newest;  // The last reading before the newest good one was written.
  std::optional<Spare> spare;
  std::optional<CheckpointReport> in_spare;
  std::vector<CheckpointReport> recent;  // Of any series: the latest, once they have been read.
};

// What the owner has asked for with `hold`, `stop` and `save`.
struct OwnerRequests {
  bool holds = false;
  bool stops = false;
  std::optional<Time> stops_after_checkpoint;  // Since when.
  std::optional<Time> saves;
};

struct AnswerSave {
  Time asked;
  std::string path;
  std::string refusal;  // If there is no path.
};

// What is known of a live run at one moment.
struct RunSnapshot {
  Time time;
  Time attempt_began;
  TrainingStatus training;
  SourceFindings of_logs;
  SourceFindings of_nodes;
  OwnerRequests requests;
  ProbeFacts probe;
  std::optional<CheckpointSample> checkpoints;
  bool is_suspended = false;
  bool has_ended = false;       // No process of it is left.
  std::string gpus_still_held;  // Names those on which an ended job's memory has not been freed.
  std::optional<Quiet> quiet_of_nodes;
  std::optional<MirrorStatus> mirror;

  // These are set only when they have just been read.
  bool checkpoints_are_new = false;
  TensorLooks tensors;
  std::optional<DiskSpace> disk;
  std::vector<GpuSample> gpus;
  std::optional<TreeSnapshot> processes;
  std::optional<Observations> load;
  std::optional<std::vector<FlightRecord>> flight_records;  // Of the present silence.

  const CheckpointReport* newest_good() const { return checkpoints ? checkpoints->survey.newest_good() : nullptr; }
};

// What a scheduler says of the job's time.
struct AllocationStatus {
  int number = 0;  // How many the run has had before.
  std::optional<Seconds> time_left;
  bool is_about_to_end = false;  // Just enough remains to stop the job and requeue it.
  bool requeues = false;         // That was asked for, and the scheduler allows it.
};

// A stall that has outlasted the patience that is due to it.
struct Hang {
  Seconds waited{0};
  Seconds patience{0};
  bool by_fixed_limit = false;
};

// What the judge makes of a snapshot.
struct Judgement {
  std::vector<Finding> findings;
  std::optional<Hang> hang;
  std::optional<Failure> stuck_ranks;  // Who holds up the others in the present stall.
};

}  // namespace trainsitter

#pragma once

#include <atomic>
#include <future>
#include <set>

#include "model/trace.hpp"
#include "store/probe_files.hpp"
#include "store/series_writer.hpp"

namespace trainsitter {

// Follows the probe in a job, keeps its schedule of epochs, and turns each trace that the job leaves into series.
class ProfileFollower {
 public:
  ProfileFollower(Path folder, ProfileOptions options, std::optional<ProfileSchedule> schedule);
  ~ProfileFollower() { gives_up_ = true; }

  // The job's count of optimizer steps, if that has changed.
  std::optional<std::int64_t> take_steps(SeriesWriter& writer, Time now);
  void note_epoch(double epoch);
  // Returns a line to tell when a trace has been summed up. It reads in the background.
  std::optional<std::string> tend_traces(SeriesWriter& writer, Time now);
  bool is_reading() const { return reading_.valid(); }

  std::optional<std::int64_t> parameters() const { return status_ ? std::optional{status_->parameters} : std::nullopt; }
  bool probe_is_silent() const { return has_probe_ && !status_; }

 private:
  std::optional<Path> next_trace();

  Path folder_;
  ProfileOptions options_;
  std::optional<ProfileSchedule> schedule_;
  bool has_probe_;
  std::optional<ProbeStatus> status_;
  std::optional<double> round_of_epochs_;
  std::set<Path> seen_;
  std::atomic<bool> gives_up_ = false;
  std::future<Result<TraceSummary>> reading_;
};

}  // namespace trainsitter
